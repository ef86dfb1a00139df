"""`toolsolve train`: fine-tuning a model."""
