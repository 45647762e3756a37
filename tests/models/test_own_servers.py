"""Which key a server at an address of the user's own is sent."""

import asyncio
import os

import pytest

from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.request import Request
from mocks.projects import client, plan_of, write_player

VENDORS_KEY = "made-up-for-the-vendor"
pytestmark = pytest.mark.slow


def headers_sent(provider, model):
    write_player(provider, model=model)
    asyncio.run(ModelClient(plan_of().configs[0].model).send_once(Request("Go.")))
    return str(provider.requests[-1].headers)


@pytest.mark.parametrize("name", ["chat", "anthropic", "google"])
def test_a_server_with_no_stated_key_is_not_sent_a_vendors(provider, name):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        os.environ[variable] = VENDORS_KEY
    model = client(name, provider)
    model["provider"]["api_key"] = None
    assert VENDORS_KEY not in headers_sent(provider, model)


def test_a_key_goes_to_the_address_that_is_beside_it_in_the_environment(provider):
    os.environ.update(OPENAI_API_KEY=VENDORS_KEY, OPENAI_BASE_URL=f"{provider.url}/v1")
    assert VENDORS_KEY in headers_sent(provider, {"provider": {"api_key": None}})


@pytest.mark.parametrize(("host", "key"), [("api.openai.com", VENDORS_KEY), ("api.openai.com.lab.test", "none")])
def test_only_the_vendors_own_address_has_its_key(provider, host, key):
    os.environ["OPENAI_API_KEY"] = VENDORS_KEY
    inner = {"_target_": "openai.AsyncOpenAI", "base_url": f"https://{host}/v1"}
    write_player(provider, model={"provider": {"base_url": None, "api_key": None, "openai_client": inner}})
    assert ModelClient(plan_of().configs[0].model).model.client.api_key == key
