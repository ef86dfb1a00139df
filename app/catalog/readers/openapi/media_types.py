"""Which of an operation's media types to use."""

import re

MEDIA_TYPE = re.compile(r"[\w.+*-]+/[\w.+*-]+( ?;[ -~]*)?", re.ASCII)
MERGE_PATCH = "application/merge-patch+json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
OPAQUE_RANK = 4
"""The rank of every media type whose content is sent as one string."""


def strip_parameters(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return strip_parameters(media_type).endswith("json")


def rank_media_type(media_type: str) -> int:
    """Return a sort key that puts the most expressive media type first."""
    ranks = {"application/json": 0, "*/*": 1, FORM: 2, MULTIPART: 3}
    return ranks.get(strip_parameters(media_type), 1 if is_json(media_type) else OPAQUE_RANK)
