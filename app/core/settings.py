"""The operator's settings, read from `TOOLSOLVE_*` environment variables."""

from pathlib import Path
from typing import Literal

from pydantic import DirectoryPath, Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.core.callers import parse_api_keys
from app.core.timezones import TimezoneName

type DialectName = Literal["toolllama", "tools", "json"]

HOUR = 3600
DAY = 24 * HOUR


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TOOLSOLVE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    redis_url: str | None = None
    redis_durable: bool = False
    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/toolsolve")
    config: Path | None = None

    model_url: str | None = None
    model: str | None = None
    model_api_key: SecretStr | None = None
    dialect: DialectName | None = None
    coa_model: str | None = None
    model_concurrency: PositiveInt | None = None
    model_retry_s: float = Field(60, ge=0)
    templates_dir: DirectoryPath | None = None
    embedded_model: str = "HuggingFaceTB/SmolLM3-3B"

    timezone: TimezoneName = "UTC"
    max_tools: PositiveInt | None = None
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    rerank_model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    rerank_tools: bool = False
    ner_model: str = "dslim/bert-base-NER"

    rapidapi_key: SecretStr | None = None
    toolbench_url: str | None = Field(None, pattern="^https?://")
    toolbench_key: SecretStr | None = None

    api_keys: SecretStr | None = None
    user_tasks_per_minute: PositiveInt = 120
    user_open_tasks: PositiveInt = 50
    user_open_requests: PositiveInt = 500
    user_storage_share: float = Field(0.25, gt=0, le=1)
    user_max_model_calls: PositiveInt = 100
    user_max_tool_calls: PositiveInt = 200
    user_max_tokens: PositiveInt = 500_000
    user_timeout_s: PositiveFloat = 900

    worker_concurrency: PositiveInt = 256
    drain_s: PositiveFloat = 8
    max_open_tasks: PositiveInt = 10_000
    queue_timeout_s: PositiveFloat = HOUR
    approval_timeout_s: PositiveFloat = DAY
    task_ttl_s: PositiveInt = 7 * DAY

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("api_keys")
    @classmethod
    def _validate_api_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        parse_api_keys(keys)
        return keys
