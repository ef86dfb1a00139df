"""Offline work that uses the service as a client: evaluation, datasets and training."""
