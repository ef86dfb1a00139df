"""The `toolsolve` command."""
