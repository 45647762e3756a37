"""A folder's GPU hours."""

from pathlib import Path

import pytest

from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.gpu_time import GpuTimer, GpuUse, keeping_gpu_time, read_gpu_seconds
from gptnt_ray.results.records import RunRecord
from mocks.projects import cli, write

LINE = (
    "GPU hours in run: 10.0 used (6.0 playing, 4.0 loading), 6.0 idle (1.0 loaded with no game, 5.0 empty). "
    "The idle share is 38%."
)


def two_hours(timer):
    timer.note(GpuUse(loading=2, empty=2), now=500)
    timer.note(GpuUse(playing=3, waiting=0.5, empty=0.5), now=4100)
    timer.note(GpuUse(), now=7700)


def test_hours_add_up_over_invocations_however_they_end_and_results_shows_them():
    folder, said = RunFolder(Path("run")), []
    folder.write_record(RunRecord(provenance={}, manifest={}, players={}, plan=[]))
    assert "GPU hours" not in cli("results", "run").stdout
    with keeping_gpu_time(folder, timer := GpuTimer(), said.append):
        two_hours(timer)
    with pytest.raises(KeyboardInterrupt), keeping_gpu_time(folder, timer := GpuTimer(), said.append):  # noqa: PT012
        two_hours(timer)
        raise KeyboardInterrupt
    assert said[1] == LINE
    assert LINE in cli("results", "run").stdout


def test_a_run_that_serves_no_model_leaves_no_file_and_says_nothing():
    with keeping_gpu_time(RunFolder(Path("run")), GpuTimer(), pytest.fail):
        pass
    assert not Path("run").exists()


@pytest.mark.parametrize("content", ["", '{"seconds": {"playing": -1}}', '{"format_version": 2, "seconds": {}}'])
def test_a_file_that_cannot_be_read_is_named_and_kept_and_stops_nothing(content, caplog):
    write("run/gpu_time.json", content)
    assert read_gpu_seconds(RunFolder(Path("run"))) == GpuUse()
    assert "gpu_time.json" in caplog.text
    with keeping_gpu_time(RunFolder(Path("run")), timer := GpuTimer(), print):
        two_hours(timer)
    assert read_gpu_seconds(RunFolder(Path("run"))) == timer.seconds
    assert [path.read_text() for path in Path("run").glob("damaged/*")] == [content] * bool(content)
