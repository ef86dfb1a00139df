"""Redis access and Lua scripts, with one module for each record type."""
