"""How keys reach a Ray job."""

import os
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

import gptnt_ray
from gptnt_ray.config.lookup import SHIPPED
from gptnt_ray.config.secrets import hide, load_env_file
from gptnt_ray.system.ray_internals import JOB_VARIABLE
from mocks.projects import cli, write, write_manifest, write_player

KEYS = ".gptnt-ray/keys.env"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """This process is a job, in a copy of its working directory."""
    os.environ.update({JOB_VARIABLE: "{}", "HOME": str(tmp_path)})
    (tmp_path / "runtime_resources/copy").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "runtime_resources/copy")
    return tmp_path


def test_a_job_takes_its_keys_from_the_heads_home_and_hides_them(home):
    (home / KEYS).parent.mkdir()
    (home / KEYS).write_bytes("TENANT=made-up-for-a-job-qzxw\r\n".encode("utf-8-sig"))
    load_env_file()
    assert os.environ["TENANT"] == "made-up-for-a-job-qzxw"
    assert hide("It was made-up-for-a-job-qzxw.") == "It was [hidden]."


def test_only_a_job_reads_that_file(home):
    write(home / KEYS, "TENANT=one")
    del os.environ[JOB_VARIABLE]
    load_env_file()
    assert "TENANT" not in os.environ


def test_a_job_in_a_folder_of_the_heads_own_also_reads_its_env_file(home, monkeypatch):
    monkeypatch.chdir(home)
    write(KEYS, "ONE=head\nOTHER=head")
    write(".env", "ONE=project")
    load_env_file()
    assert (os.environ["ONE"], os.environ["OTHER"]) == ("project", "head")


@pytest.mark.parametrize("path", [".env", "agent/.env", ".env.local", "keys.env"])
def test_an_uploaded_env_file_stops_the_job(path, home):
    write(path, "LAB_KEY=made-up-and-uploaded")
    write(".env.example", "LAB_KEY=")
    result = cli("run")
    assert result.exit_code == 2
    assert f"{path} was uploaded with this job" in result.stderr
    assert ".env.example" not in result.stderr
    assert "Replace the keys" in result.stderr
    with pytest.raises(gptnt_ray.InputError, match="was uploaded"):
        gptnt_ray.run("reference", suites="single-self-sync")


@pytest.mark.parametrize(
    "line",
    [
        "api_key: 01234567-89ab-cdef-0123-456789abcdef",
        "provider: {base_url: 'http://lab/v1', api_key: 'made4up9made4up9'}",
        "# api_key: made4up9made4up9",
        "api_key: ${oc.env:LAB_KEY,made4up9made4up9}",
        "extra_headers: {Authorization: Bearer made4up9made4up9}",
        "base_url: https://me:made4up9@lab/v1",
        "command: vllm serve --hf-token made4up9made4up9",
    ],
)
def test_a_key_in_an_uploaded_config_stops_the_job(line, home, monkeypatch):
    write("configs/player/mine.yaml", f"name: mine\n{line}\n")
    with pytest.raises(gptnt_ray.InputError, match=r"mine.yaml, line 2 was uploaded.* Replace the keys") as refusal:
        load_env_file()
    assert "made" not in str(refusal.value)
    monkeypatch.delenv(JOB_VARIABLE)
    load_env_file()


def test_a_job_may_have_references_stand_ins_and_all_that_we_ship(home):
    for folder in ("configs", "examples"):
        shutil.copytree(SHIPPED / folder, folder)
    lines = ["api_key: ${oc.env:LAB_KEY_2,EMPTY}", "api_key: not-needed", "ssh_private_key: /home/me/id_ed25519"]
    lines += ["key: pip-cache-v1-linux-py311", "ssh_private_key: keys/lab2027.pem", "imagePullSecret: regcred1"]
    lines += ["api_key: not-needed-for-local-server", "api_key: os.environ/OPENAI_API_KEY", "api_key: *shared_key_1"]
    write("mine.yml", "\n".join([*lines, "extra_headers: {X-Team: lab-2026}", "eos_token: <|end_of_turn_1|>"]))
    write(home / KEYS, "TENANT=one")
    load_env_file()
    assert os.environ["TENANT"] == "one"


@pytest.mark.parametrize(("player", "variable"), [("claude-sonnet-4-6", "ANTHROPIC_API_KEY"), ("mock", "LAB_KEY")])
def test_a_missing_key_names_the_file(player, variable, home, provider):
    write_player(provider, model={"provider": {"api_key": "${oc.env:LAB_KEY}"}})
    result = cli("run", write_manifest(players=[player]))
    assert result.exit_code == 2
    assert f"Put {variable}=... in ~/{KEYS} on the head" in result.stderr


def test_the_rayjob_mounts_its_secret_as_that_file_and_names_our_ray():
    cluster = yaml.safe_load((SHIPPED / "examples/clusters/kuberay.yaml").read_text())["spec"]["rayClusterSpec"]
    [head] = cluster["headGroupSpec"]["template"]["spec"]["containers"]
    assert str(Path("/home/gptnt", KEYS).parent) in [mount["mountPath"] for mount in head["volumeMounts"]]
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]
