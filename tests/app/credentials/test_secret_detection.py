import json
from base64 import b64encode

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.core.credential import Auth
from app.core.redaction import redact
from app.credentials.secret_detection import find_command_secrets, find_secrets, find_url_secrets
from app.credentials.static import ScopedCredential, build_credential

SECRET = "q7Zx91mKp0aB"


@pytest.mark.parametrize("secret", [SECRET, "swordfish", "4711", "a/b+c9Q=="])
@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("X-Api-Key", "%s"),
        ("appid", "%s"),
        ("DB_PASS", "%s"),
        ("Authorization", "Bearer %s"),
        ("Authorization", "SSWS %s"),
        ("Authorization", "Token token=%s"),
        ("Authorization", 'Token realm="api", token="%s", nonce=1'),
        ("Cookie", "theme=dark; sid=%s; lang=en"),
        ("X-Context", '{"tenant": "acme", "accessToken": "%s"}'),
        ("X-Context", "tenant=acme;key=%s"),
    ],
)
def test_a_credential_is_found_by_its_name(name, template, secret):
    secrets = set(find_secrets({name: template % secret}))
    assert redact(f"got {secret}.", secrets) == "got [redacted]."
    assert redact("dark acme api", secrets) == "dark acme api"


@pytest.mark.parametrize(
    "secret", [SECRET, "1234-5678-9012", "correct-horse-battery", "xkqjzvbnmw", "my-secret-one"]
)
def test_a_credential_is_found_by_its_shape(secret):
    assert secret in find_secrets({"X-Custom": secret})
    assert secret in find_url_secrets(f"https://a.test/v1/{secret}/mcp")
    assert secret in find_command_secrets(["server", secret], {})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-GitHub-Api-Version", "2022-11-28"),
        ("anthropic-beta", "prompt-caching-2024-07-31"),
        ("Accept", "application/vnd.github.v3+json"),
        ("X-RapidAPI-Host", "sky2b.p.rapidapi.com"),
        ("units", "metric"),
        ("country_code", "NO-03"),
        ("X-Tenant", "acme-corp"),
        ("author", "Ann Smith"),
        ("per_page", "1000"),
        ("since", "2026-04-01"),
        ("API_URL", "https://api.example.test/rest/v2"),
    ],
)
def test_a_setting_is_not_a_secret(name, value):
    assert list(find_secrets({name: value})) == []


@pytest.mark.parametrize(
    ("arguments", "environment"),
    [
        (["--token", "swordfish"], {}),
        (["--api-key=swordfish"], {}),
        (["--header", "Authorization: Bearer swordfish"], {}),
        (["postgresql://ann:swordfish@db/shop"], {}),
        ([], {"DATABASE_URL": "postgresql://ann:swordfish@db/shop"}),
        ([], {"GITHUB_PAT": "swordfish"}),
    ],
)
def test_a_commands_secrets_are_found_and_its_paths_are_not(arguments, environment):
    command = ["npx", "-y", "@shop/server-files", "/srv/a1b2c3", *arguments]
    secrets = set(find_command_secrets(command, environment | {"MODE": "production"}))
    text = "/srv/a1b2c3 shop production"
    assert redact(f"{text} swordfish", secrets) == f"{text} [redacted]"


@pytest.mark.parametrize("basic", [f"ann:{SECRET}", f"{SECRET}:", f"{SECRET}:X"])
def test_basic_credentials_are_found_encoded_and_decoded(basic):
    secrets = build_credential(Auth(basic=basic)).secrets
    assert {SECRET, b64encode(basic.encode()).decode()} <= set(secrets)


def test_an_api_key_is_a_secret_under_any_parameter_name():
    assert "plain" in build_credential(Auth(api_key="plain", query={"id": "plain"})).secrets


def test_the_secrets_that_an_earlier_version_stored_are_replaced():
    credential = {
        "headers": {"Authorization": f"Token token={SECRET}", "Api-Version": "2026-04-01"},
        "query": {},
        "secrets": [f"token={SECRET}", "2026-04-01"],
        "fingerprint": "0",
    }
    stored = json.dumps({"format": 1, "credential": credential, "origins": []})
    secrets = ScopedCredential.model_validate_json(stored).credential.secrets
    assert redact([SECRET, "2026-04-01"], secrets) == ["[redacted]", "2026-04-01"]


def test_a_short_secret_is_redacted_only_as_a_whole_word():
    redacted = redact(["demolition", "key=demo", "key%3Ddemo", "a\ndemo"], ["demo"])
    assert redacted == ["demolition", "key=[redacted]", "key%3D[redacted]", "a\n[redacted]"]


@given(st.text("aB1 =:;,/?@\"'%{}") | st.text())
@example("a=" * 2000)
@example("a://b/" * 1000)
@example("Basic \N{SNOWMAN}")
def test_any_credential_is_a_secret_as_a_whole(value):
    assert value in list(find_secrets({"key": value})) or value.lower().startswith("basic ")
