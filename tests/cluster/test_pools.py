import subprocess
import sys
from types import SimpleNamespace

import pytest

from gptnt_ray.cluster.pools.actors import lack_cpu, leave_cpu


@pytest.mark.parametrize(
    ("shares", "others", "cpus", "grows"),
    [
        ([1.0], 0.1, 2, True),  # a player off the fast path
        ([0.9], 0.55, 2, False),  # one on it, beside its game actor
        ([0.65], 0.4, 2, False),  # the same on a machine that other programs slow
        ([0.9], 0.55, 4, True),
        ([0.9, 0.9], 1.1, 4, True),
        ([0.9, 0.9, 0.9], 1.3, 4, False),
        ([1.0], 0, 1, False),
    ],
)
def test_busy_actors_get_another_only_where_it_would_find_cpu(shares, others, cpus, grows):
    assert leave_cpu(shares, others, cpus) is grows


@pytest.mark.parametrize("has_ended", [False, True])
def test_an_actor_that_has_ended_takes_no_cpu_from_the_others(monkeypatch, has_ended):
    busy = SimpleNamespace(cpu_share=0.9)
    other = SimpleNamespace(cpu_share=0.55, games=1, node_id="node", is_gone=has_ended)
    monkeypatch.setattr("gptnt_ray.cluster.pools.actors._all_actors", [other])
    assert lack_cpu([busy], [SimpleNamespace(id="node", cpus=2)]) is has_ended


def test_a_process_can_open_more_files_than_a_usual_shell_allows():
    code = """
import os, resource
from gptnt_ray.system.open_files import allow_open_files, most_open_files
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
allow_open_files()
print(most_open_files(), len([os.dup(1) for _ in range(900)]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1000 900\n"
