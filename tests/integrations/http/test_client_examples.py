"""Each client's example runs, and the command that it prints reproduces it."""

from pathlib import Path

import pytest

from tests.integrations.http.test_boto3 import SECRET, add_routes
from tests.integrations.http.test_google_genai import answer
from tests.support.servers import API_KEY, Server

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("name", ["requests", "aiohttp", "bedrock", "gemini", "litellm", "mcp"])
def test_an_example(app, name):
    with Server() as server:
        add_routes(server)
        server.routes["/v1beta/models/m:streamGenerateContent"] = answer
        keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": SECRET}
        keys |= dict.fromkeys(("GEMINI_API_KEY", "OPENAI_API_KEY"), API_KEY)
        app.env |= {
            "MODEL": "openai/m" if name == "litellm" else "m",
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "GOOGLE_GEMINI_BASE_URL": server.url,
            "AWS_ENDPOINT_URL": server.url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
        }
        done = app.run(EXAMPLES / f"{name}_agent.py", env=keys)
    assert done.code == 0, done.err
    said, command = done.out.splitlines()
    assert str(app.cli(*command.split()[1:], "--json").reproduced) == said
