import pytest

from app.core.callers import hash_api_key, parse_api_keys
from toolsolve.server.process import load_settings

ADMIN_KEY, USER_KEY = "a" * 32, "u" * 32


@pytest.mark.parametrize(
    "text",
    [
        f"admin:{ADMIN_KEY}\n{USER_KEY}\n",
        f"\ufeffadmin: {ADMIN_KEY}\r\n\r\n {USER_KEY},\r\n",
        f"# Keys of the support team, rotated in May\n{USER_KEY}\nadmin:{ADMIN_KEY}",
    ],
    ids=["lines", "bom and crlf", "comment"],
)
def test_a_keys_file_may_have_one_key_per_line(tmp_path, monkeypatch, text):
    (tmp_path / "TOOLSOLVE_API_KEYS").write_bytes(text.encode())
    monkeypatch.setenv("TOOLSOLVE_SECRETS_DIR", str(tmp_path))
    monkeypatch.setenv("TOOLSOLVE_DATA_DIR", str(tmp_path))
    callers = parse_api_keys(load_settings().api_keys)
    roles = {key_digest: caller.role for key_digest, caller in callers.items()}
    assert roles == {hash_api_key(ADMIN_KEY): "admin", hash_api_key(USER_KEY): "user"}
