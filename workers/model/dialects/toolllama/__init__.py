"""The `toolllama` dialect: ToolLLaMA's plain-text Thought, Action and Action Input format."""

from workers.model.dialects.toolllama.dialect import ToolLlamaDialect

__all__ = ["ToolLlamaDialect"]
