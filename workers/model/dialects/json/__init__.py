"""The `json` dialect, for small models: one schema-constrained JSON object per step.

`steering`, `grounding` and `relevance` are English-only heuristics, tuned on SmolLM. No code
outside this package uses them.
"""

from workers.model.dialects.json.dialect import JsonDialect

__all__ = ["JsonDialect"]
