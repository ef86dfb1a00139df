"""One module per command group.

Every module is imported at startup, so each command imports its heavy dependencies when it runs.
Type aliases here are assignments, because Typer does not resolve `type` statements.
"""
