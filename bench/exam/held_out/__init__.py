"""The held-out API and questions. Do not read this directory while tuning a solver."""
