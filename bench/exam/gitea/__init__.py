"""A real Gitea with seed data."""
