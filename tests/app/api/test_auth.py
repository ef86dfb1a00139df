import pytest
from pydantic import SecretStr, ValidationError

from app.api.app import create_app
from app.core.settings import Settings
from tests.support.keys import ANN_KEY, BOB_KEY, ROOT_KEY, WENDY_KEY
from tests.support.servers import wait_until
from tests.support.service import run_gateway

PUBLIC_ROUTES = {"GET /", "GET /healthz", "GET /readyz", "GET /metrics"}
ADMIN_ROUTES = {"PUT /sources/{name}", "DELETE /sources/{name}", "DELETE /failures"}


def build_auth_headers(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture
async def user_client(settings):
    settings.api_keys = SecretStr(f"admin:{ROOT_KEY}, writer:{WENDY_KEY}, {ANN_KEY}, {BOB_KEY}")
    async with run_gateway(settings) as client:
        client.headers.update(build_auth_headers(ANN_KEY))
        yield client


def list_routes(settings):
    paths = create_app(settings, stop_event=None).openapi()["paths"]
    documented = [f"{method.upper()} {path}" for path in paths for method in paths[path]]
    return [*documented, "POST /mcp"]


async def test_every_route_authorizes_each_role_as_documented(user_client, settings):
    for route in list_routes(settings):
        task_id = await user_client.submit_task()
        await user_client.post(f"/tasks/{task_id}/cancel")
        method, template = route.split()
        path = template.format(id=task_id, name="shop")
        body = {"approved": False, "path": "x"} if method != "GET" else None

        async def get_status(headers, method=method, path=path, body=body):
            return (await user_client.request(method, path, headers=headers, json=body)).status_code

        unauthenticated = {
            await get_status({"Authorization": ""}),
            await get_status(build_auth_headers("wrong")),
        }
        other_user, admin = (
            await get_status(build_auth_headers(BOB_KEY)),
            await get_status(build_auth_headers(ROOT_KEY)),
        )

        assert (unauthenticated == {401}) == (route not in PUBLIC_ROUTES), route
        assert (other_user == 403) == (route in ADMIN_ROUTES), route
        assert admin not in (401, 403), route
        if "{id}" in route:
            assert other_user == 404 != admin, route


async def test_a_user_lists_only_their_own_tasks_and_an_admin_all(user_client):
    task_id = await user_client.submit_task()

    for key, expected in {ANN_KEY: [task_id], BOB_KEY: [], ROOT_KEY: [task_id]}.items():
        page = (await user_client.get("/tasks", headers=build_auth_headers(key))).json()
        assert [task["id"] for task in page["items"]] == expected


async def test_idempotency_keys_are_not_shared_between_users(user_client):
    async def submit_with_key(key):
        headers = build_auth_headers(key) | {"Idempotency-Key": "1", "Prefer": "respond-async"}
        return (await user_client.post("/solve", json={"query": "x"}, headers=headers)).json()["id"]

    assert await submit_with_key(ANN_KEY) != await submit_with_key(BOB_KEY)


async def test_write_permission_depends_on_the_role(user_client):
    for key, status in {ANN_KEY: 403, WENDY_KEY: 202, ROOT_KEY: 202}.items():
        headers = build_auth_headers(key) | {"Prefer": "respond-async"}
        response = await user_client.post(
            "/solve", json={"query": "x", "writes": "ask"}, headers=headers
        )
        assert response.status_code == status


async def test_a_user_cannot_request_a_limit_above_the_maximum(user_client):
    response = await user_client.post(
        "/solve", json={"query": "x", "limits": {"max_model_calls": 101}}
    )

    assert response.json()["detail"] == (
        "limits.max_model_calls: 101 exceeds this key's maximum of 100 "
        "(TOOLSOLVE_USER_MAX_MODEL_CALLS)"
    )


@pytest.mark.parametrize("setting", ["user_tasks_per_minute", "user_open_tasks"])
async def test_task_limits_apply_to_each_key_separately(user_client, settings, setting):
    setattr(settings, setting, 2)
    await user_client.submit_task()
    await user_client.submit_task()

    refused = await user_client.post("/solve", json={"query": "x"})
    user_client.headers.update(build_auth_headers(BOB_KEY))

    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) > 0
    assert await user_client.submit_task()


async def test_without_api_keys_non_local_requests_are_refused(settings):
    async with run_gateway(settings) as client:
        same_origin = {"Origin": str(client.base_url).rstrip("/")}
        assert (await client.get("/tasks", headers=same_origin)).status_code == 200
        for name in ("Host", "Origin", "X-Forwarded-For"):
            foreign_headers = {name: "http://shop.example" if name == "Origin" else "shop.example"}
            assert (await client.get("/tasks", headers=foreign_headers)).status_code == 403


@pytest.mark.parametrize("keys", ["boss:hunter2", "admin:", ","])
def test_a_malformed_key_list_is_refused_without_being_shown(keys):
    with pytest.raises(ValidationError) as raised:
        Settings(api_keys=keys)

    assert "hunter2" not in str(raised.value)


async def test_only_a_key_with_too_many_open_requests_is_refused(settings):
    settings.api_keys, settings.user_open_requests = SecretStr(f"{ANN_KEY}, {BOB_KEY}"), 1
    body = {"query": "What is it?", "stream": True}
    async with run_gateway(settings) as client:
        client.headers.update(build_auth_headers(ANN_KEY))

        async def is_accepted():
            return (await client.get("/tasks")).is_success

        async with client.stream("POST", "/solve", json=body):
            refused = await client.get("/tasks")
            other_key = await client.get("/tasks", headers=build_auth_headers(BOB_KEY))
        await wait_until(is_accepted)

    assert (refused.status_code, other_key.status_code) == (429, 200)
    assert "TOOLSOLVE_USER_OPEN_REQUESTS" in refused.json()["detail"]
