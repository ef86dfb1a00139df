"""The errors of a paged read."""


class IncompleteListError(Exception):
    """Only part of a list could be read. The message gives the cause."""


class ListChangedError(IncompleteListError):
    """The pages do not add up to one list, which a second read may correct."""
