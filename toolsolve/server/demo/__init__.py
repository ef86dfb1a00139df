"""A small sample API: facts about about fifty cities, and a unit converter."""
