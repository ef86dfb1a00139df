"""The OpenAI-compatible chat API. The model's name selects the solver."""

from app.api.routes.chat.routes import router

__all__ = ["router"]
