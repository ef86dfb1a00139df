"""The mock APIs that a solver may be tuned on."""
