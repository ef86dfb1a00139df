"""Peer agents. These modules run in a virtual environment of their own."""
