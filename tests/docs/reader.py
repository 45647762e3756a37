"""Follow a page from top to bottom, in the working directory, as its reader would."""

import io
import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import click
import httpx2
import yaml

from gptnt_ray.cli.main import main
from gptnt_ray.experiments.manifest_file import read_manifest
from mocks.projects import cli, write
from tests.docs.pages import blocks
from tests.support.shared import ROOT

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SERVERS = ("view", "serve-game")


def follow(page):
    script = ModuleType("__main__")
    for block in blocks(page):
        try:
            printed = _take(block, script)
            if not block.needs_more:
                assert is_shown(block.output, printed), f"It printed:\n{printed}"
        except BaseException as error:
            error.add_note(f"In the block at {page}:{block.line}")
            raise


def is_shown(shown, printed):
    """Whether these lines were printed, in this order. `...` stands for anything, and lines may be left out."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    wanted = [" ".join(line.split()) for line in shown.splitlines() if line.strip() not in ("", "...")]
    patterns = [".*".join(map(re.escape, line.split("..."))) for line in wanted]
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def _take(block, script):
    assert block.language in ("sh", "python", "yaml"), "Its language must be sh, python, yaml or text."
    if block.language == "yaml":
        return _yaml(block)
    if block.language == "python":
        return _python(block, script)
    return "".join(_command(line, block) for line in block.text.replace("\\\n", "").splitlines() if line.strip())


def _yaml(block):
    keys = yaml.safe_load(block.text)
    if not block.file_name:  # then it is a part of a manifest
        read_manifest(str(write(".part.yaml", {"suites": ["single-self-sync"], "players": ["reference"]} | keys)))
    elif write(block.file_name, block.text) and "suites" in keys:
        read_manifest(block.file_name)
    return ""


def _python(block, script):
    code = compile(block.text, "<docs>", "exec")
    with redirect_stdout(io.StringIO()) as printed:
        if block.file_name:
            write(block.file_name, block.text)
        elif not block.needs_more:
            exec(code, script.__dict__)
    return printed.getvalue()


def _command(line, block):
    words = shlex.split(line, comments=True)
    if "gptnt-ray" in words and all("=" in word for word in words[: words.index("gptnt-ray")]):
        variables, arguments = words[: words.index("gptnt-ray")], words[words.index("gptnt-ray") + 1 :]
        if block.needs_more:
            return _parse(main, arguments)
        with patch.dict(os.environ, (each.split("=", 1) for each in variables)):
            return _serve(arguments) if arguments[0] in SERVERS else _run(arguments, line)
    if words[:2] == ["pip", "install"]:  # scripts/check-install really installs
        assert {extra for listed in re.findall(r"\[(.*?)]", line) for extra in listed.split(",")} <= set(EXTRAS)
        return ""
    if words[:1] == ["scripts/test"] or words[:1] == [".ci/run"] or block.needs_more:  # the first two are running now
        return ""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    line = re.sub("^scripts/", lambda _: f"{shlex.quote(str(ROOT))}/scripts/", line)
    done = subprocess.run(["bash", "-ec", line], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr + done.stdout


def _run(arguments, line):
    result = cli(*arguments)
    stated = re.search(r"#.*exits with (\d+)", line)
    assert result.exit_code == (int(stated[1]) if stated else 0), f"{line}\n{result.output}"
    return result.output


def _parse(command, arguments):
    """Check that a command which cannot be run here exists, with all of its options."""
    if isinstance(command, click.Group):
        return _parse(command.commands[arguments[0]], arguments[1:])
    command.make_parser(click.Context(command)).parse_args(arguments)
    return ""


def _serve(arguments):
    command = [sys.executable, "-m", "gptnt_ray", *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            printed = server.stderr.readline()
            route = "" if arguments[0] == "view" else "health"
            with httpx2.Client(trust_env=False, follow_redirects=True, timeout=None) as client:
                client.get(printed.split()[-1] + route).raise_for_status()
        finally:
            server.send_signal(signal.SIGINT)
    return printed
