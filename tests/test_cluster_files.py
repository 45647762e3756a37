"""A node or an image is sent all that the package is built from."""

import tomllib

import pytest
import yaml

from tests.support.shared import ROOT


def needed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel, about = project["tool"]["hatch"]["build"]["targets"]["wheel"], project["project"]
    paths = ["pyproject.toml", about["readme"], *about["license-files"], *wheel["packages"], *wheel["force-include"]]
    return {path.partition("/")[0] for path in paths}


@pytest.mark.parametrize("name", ["cluster.yaml", "examples/clusters/aws.yaml"])
def test_ray_up_copies_it(name):
    assert needed() <= set(yaml.safe_load((ROOT / name).read_text())["file_mounts"].values())


def test_docker_is_given_it():
    assert {f"!{name}" for name in needed()} <= set((ROOT / ".dockerignore").read_text().splitlines())
