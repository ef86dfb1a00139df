"""`toolsolve data`: building verified training data."""
