"""Heuristics that help small models with math word problems. They support only English."""
