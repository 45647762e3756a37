import sys
from pathlib import Path

import pytest

from mocks.projects import write
from scripts import check_gpu_host

GPUS = "0, GPU-a, 70000, 80000\n1, GPU-b, 4, 80000\n"


@pytest.mark.parametrize(
    ("gpus", "visible", "reason"),
    [
        (None, None, "nvidia-smi is missing"),
        (GPUS, "", "shows no GPU"),
        (GPUS, None, "GPU 0 is in use"),
        (GPUS, "GPU-b", "vllm is not installed"),
    ],
)
def test_it_refuses_without_an_idle_gpu_or_vllm(monkeypatch, capsys, gpus, visible, reason):
    if gpus:
        write("nvidia-smi", f"#!/bin/sh\nprintf '{gpus}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(sys, "argv", ["check-gpu-host"])
    with pytest.raises(SystemExit) as raised:
        check_gpu_host.main()
    assert (raised.value.code, reason in capsys.readouterr().err) == (2, True)
