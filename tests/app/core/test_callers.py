import pytest
from pydantic import ValidationError

from app.core.settings import Settings


@pytest.mark.parametrize("keys", ["hunter2", f"{'k' * 16},admin:hunter2-hunter2"])
def test_a_short_key_is_refused_without_being_shown(keys):
    with pytest.raises(ValidationError, match="at least 16 characters") as raised:
        Settings(api_keys=keys)

    assert "hunter2" not in str(raised.value)


def test_a_key_of_the_minimum_length_is_accepted():
    assert Settings(api_keys=f"admin:{'k' * 16}").api_keys
