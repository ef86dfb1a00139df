"""The base class of the models that validate a source's definition."""

from pydantic import BaseModel, ConfigDict

MAX_UPLOAD_BYTES = 256 * 2**20


class StrictModel(BaseModel):
    # Setting `str_max_length` also makes pydantic reject lone surrogates.
    model_config = ConfigDict(extra="forbid", str_max_length=MAX_UPLOAD_BYTES)
