"""`toolsolve eval`, `compare` and `judge`: running, scoring and comparing evaluations."""
