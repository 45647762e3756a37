"""A project with a key in every place that one can come from, and a provider that repeats them all."""

import os
from base64 import b64encode
from hashlib import sha256

from mocks.projects import KEY, write, write_player
from mocks.provider import Fault, cuts_wires_234, say

_PLACES = ("environment", "env_file", "header", "url", "override", "defaults", "git", "otlp_header", "wandb")
# They have no shape of their own, so only their origin gives them away.
KEYS = {"player": KEY} | {place: sha256(place.encode()).hexdigest()[:40] for place in _PLACES}
OVERRIDE = f"conditions={{usual: {{model_settings: {{extra_body: {{access_token: {KEYS['override']}}}}}}}}}"
SAID = "Cut the fourth wire."


def plant_keys(provider):
    """Write the players `mock`, which wins Wires 234, and `broken`, whose Expert gets errors. Both say every key."""
    os.environ |= {
        "LAB_SECRET": KEYS["environment"],
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-team={KEYS['otlp_header']}",
        "WANDB_API_KEY": KEYS["wandb"],
    }
    write(".env", f"GATEWAY={KEYS['env_file']}\n")
    write("config-defaults.yaml", {"note": {"value": KEYS["defaults"]}})  # W&B's client looks for this file
    for name in ("HEAD", "objects/none", "refs/none"):
        write(f".git/{name}", "ref: refs/heads/main\n")
    write(".git/config", f'[remote "origin"]\n\turl = http://{KEYS["git"]}@127.0.0.1/lab.git\n')
    address = provider.url.replace("//", f"//lab:{KEYS['url']}@") + "/v1"
    for name in ("mock", "broken"):
        settings = {"extra_headers": {"x-gateway": KEYS["header"]}}
        write_player(provider, name, settings=settings, model={"provider": {"base_url": address}})
    known, wins = " ".join(key for place, key in KEYS.items() if place not in ("defaults", "git")), cuts_wires_234()

    def answer(request):
        if request.is_expert and request.body["model"] == "broken":
            return Fault(400, f"{SAID} cannot be read with {known}")
        return say(f"{SAID} {known}") if request.is_expert else wins(request)

    provider.answer = answer


def keys_in(content):
    """Name the places whose key is among these bytes."""
    forms = {place: (key.encode(), b64encode(f"api:{key}".encode())) for place, key in KEYS.items()}  # as W&B sends it
    return {place for place in KEYS if any(form in content for form in forms[place])}
