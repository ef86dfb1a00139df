from pydantic import SecretStr

from tests.support.keys import ANN_KEY
from tests.support.service import run_gateway


async def test_the_consoles_files_need_no_key_and_have_a_content_security_policy(settings):
    settings.api_keys = SecretStr(ANN_KEY)
    async with run_gateway(settings) as client:
        for path, media_type in {"/": "text/html", "/console/main.js": "text/javascript"}.items():
            response = await client.get(path)
            assert response.headers["content-type"].startswith(media_type)
            assert "default-src 'none'" in response.headers["content-security-policy"]
            unchanged = await client.get(path, headers={"If-None-Match": response.headers["etag"]})
            assert unchanged.status_code == 304

        for missing in ("nothing.js", "%2e%2e", "..%2f__init__.py", "%00", "x" * 300):
            assert (await client.get(f"/console/{missing}")).status_code == 404
