"""Real encoder models, converted once and stored in pytest's cache."""

import pytest

from app.catalog.encoders.checkpoints import install_model
from app.core.settings import Settings


def create_encoder_settings(request, data_dir, **models):
    """Return settings that enable only `models`. Skip the test if a download fails."""
    cache = request.config.cache.mkdir("models")
    for model in models.values():
        try:
            install_model(model, cache)
        except OSError as error:
            pytest.skip(f"{model} cannot be downloaded: {error}")
    (data_dir / "encoders").symlink_to(cache / "encoders")
    return create_offline_settings(data_dir).model_copy(update=models)


def create_offline_settings(data_dir):
    return Settings(
        data_dir=data_dir, embedding_model="none", rerank_model="none", ner_model="none"
    )


def get_default_setting(setting):
    return {setting: Settings.model_fields[setting].default}
