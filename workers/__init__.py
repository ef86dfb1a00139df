"""The worker: claims tasks from the queue and runs their solvers."""
