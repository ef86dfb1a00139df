"""Tool results that are too large for an event, which are stored beside the journal."""

from compression import zstd
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self

from pydantic_core import from_json, to_json


@dataclass(frozen=True)
class CompressedValue:
    """A JSON value, identified by its hash. Both conversions block, so call them in a thread."""

    id: str
    data: bytes

    @classmethod
    def from_value(cls, value: Any) -> Self:
        serialized = to_json(value, inf_nan_mode="null")
        return cls(sha256(serialized).hexdigest()[:32], zstd.compress(serialized, level=1))

    def to_value(self) -> Any:
        return from_json(zstd.decompress(self.data))
