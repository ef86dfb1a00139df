"""The one function through which commands load their settings."""

import os
from pathlib import Path

from pydantic import ValidationError

from app.core.settings import Settings
from toolsolve.errors import CommandError


def load_settings() -> Settings:
    """Read the `TOOLSOLVE_*` variables, and the files in `TOOLSOLVE_SECRETS_DIR`.

    Raises `CommandError` naming each invalid setting, but not its value, which may be a secret.
    """
    secrets_dir = os.environ.get("TOOLSOLVE_SECRETS_DIR") or None
    if secrets_dir and not Path(secrets_dir).is_dir():
        raise CommandError(f"TOOLSOLVE_SECRETS_DIR: {secrets_dir} is not a directory")
    try:
        return Settings(_secrets_dir=secrets_dir)
    except ValidationError as error:
        messages = (
            f"TOOLSOLVE_{detail['loc'][0]}: ".upper() + detail["msg"] for detail in error.errors()
        )
        raise CommandError("; ".join(messages).replace("Value error, ", "")) from None
