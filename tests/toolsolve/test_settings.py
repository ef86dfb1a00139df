import pytest

from toolsolve.errors import CommandError
from toolsolve.settings import load_settings


def test_invalid_settings_are_named_without_their_values(monkeypatch):
    monkeypatch.setenv("TOOLSOLVE_API_KEYS", "root:hunter2")
    monkeypatch.setenv("TOOLSOLVE_DRAIN_S", "soon")
    with pytest.raises(
        CommandError, match=r"^TOOLSOLVE_API_KEYS: .*; TOOLSOLVE_DRAIN_S: "
    ) as error:
        load_settings()
    assert "hunter2" not in str(error.value)
