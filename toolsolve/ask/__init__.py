"""`toolsolve ask`: submits a task and shows its steps in the terminal."""
