"""Tool call execution. `executor.py` is the entry point."""
