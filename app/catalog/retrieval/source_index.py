"""The lexical indexes of one source."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from app.catalog.retrieval.lexical import InvertedIndex
from app.catalog.retrieval.texts import (
    MAX_DESCRIPTION_CHARS,
    extract_detail_terms,
    get_operation_name,
    list_bigrams,
)
from app.core.text import extract_terms
from app.core.tool import Tool

MAX_GROUP_SIZE = 32


class SourceIndex:
    """Indexes tools and tool groups. A group is an API's tools, or a slice of a large API's."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools
        self.writes = np.array([tool.writes for tool in tools], bool)
        groups = list(_group_tools(tools))
        tool_terms = [terms for group in groups for terms in group]
        self.group_sizes = np.array([len(group) for group in groups], int)
        self.log_description_lengths = np.log1p(
            [len(terms.description) for terms in tool_terms], dtype=np.float32
        )
        self.term_index = InvertedIndex(
            (terms.list_weighted_terms() for terms in tool_terms), average_length=50
        )
        self.bigram_index = InvertedIndex(
            (terms.list_field_bigrams() for terms in tool_terms), average_length=35
        )
        self.name_index = InvertedIndex((terms.name for terms in tool_terms), average_length=3)
        self.group_index = InvertedIndex(map(_pool_terms, groups), average_length=80)


class _ToolTerms(NamedTuple):
    name: list[str]
    description: list[str]
    details: list[str]
    api: list[str]
    api_description: list[str]

    def list_weighted_terms(self) -> list[str]:
        return 2 * (self.name + self.api) + self.description + self.details + self.api_description

    def list_field_bigrams(self) -> list[str]:
        texts = self.name, self.description, self.api, self.api_description
        return [bigram for text in texts for bigram in list_bigrams(text)]


def _group_tools(tools: Sequence[Tool]) -> Iterator[list[_ToolTerms]]:
    for (api, category, api_description), members in groupby(
        tools, lambda tool: (tool.api, tool.category, tool.api_description)
    ):
        api_terms = (
            extract_terms(api),
            extract_terms(f"{api_description[:MAX_DESCRIPTION_CHARS]} {category}"),
        )
        tool_terms = [
            _ToolTerms(
                extract_terms(get_operation_name(tool)),
                extract_terms(tool.description[:MAX_DESCRIPTION_CHARS]),
                extract_detail_terms(tool),
                *api_terms,
            )
            for tool in members
        ]
        tool_count = len(tool_terms)
        group_count = math.ceil(tool_count / MAX_GROUP_SIZE)
        bounds = (index * tool_count // group_count for index in range(group_count + 1))
        for start, end in pairwise(bounds):
            yield tool_terms[start:end]


def _pool_terms(group: list[_ToolTerms]) -> list[str]:
    unique_terms = (dict.fromkeys(tool.name + tool.description + tool.details) for tool in group)
    return (
        3 * group[0].api
        + group[0].api_description
        + [term for terms in unique_terms for term in terms]
    )
