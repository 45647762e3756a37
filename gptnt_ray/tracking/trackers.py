"""Choose the trackers that a manifest asks for, and pass a run on to them."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from time import monotonic, time
from typing import Protocol

from gptnt_ray.config.errors import InputError, needing
from gptnt_ray.episode.events import Failure
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.system.repeating import Repeating
from gptnt_ray.tracking.messages import EpisodeEnd, Lines, Progress, RunEnd, SpanSettings, WandbSettings
from gptnt_ray.tracking.process import TrackerProcess

WANDB_RUN = "wandb_run"
"""The key in `run.json`'s provenance that has the id of the folder's W&B run."""
_PROGRESS_S, _POLL_S = 10, 0.05
_END_S, _END_IF_INTERRUPTED_S = 20, 5
_WANDB_VARIABLES = (
    *("API_KEY", "IDENTITY_TOKEN_FILE", "CREDENTIALS_FILE", "CONFIG_DIR", "BASE_URL", "APP_URL", "MODE", "DIR"),
    *("ENTITY", "PROJECT", "NAME", "NOTES", "TAGS", "RUN_GROUP", "JOB_TYPE"),
    *("INIT_TIMEOUT", "HTTP_TIMEOUT", "INSECURE_DISABLE_SSL", "_EXTRA_HTTP_HEADERS"),
)
_EXPORTERS = {"http/protobuf": "http", "grpc": "grpc"}
"""By protocol, the end of the exporter's name."""


class Interruptions(Protocol):
    """Whether the user has pressed Ctrl-C, and whether they have done so again."""

    happened: bool
    was_repeated: bool


class Trackers:
    """The trackers of one run. With none, every method does nothing."""

    def __init__(self, plan: Plan) -> None:
        """Raises InputError if the manifest asks for W&B and that is not installed."""
        self._plan, manifest = plan, plan.file.manifest
        self.uses_wandb = "wandb" in (manifest.track, manifest.source)
        if self.uses_wandb:
            with plan.file.blamed("track" if manifest.track else "source"), needing("wandb", "W&B"):
                version("wandb")
        self._spans: TrackerProcess | None = None
        self._in_play = set[str]()

    @contextmanager
    def following(
        self,
        folder: RunFolder,
        counts: Callable[[], Mapping[str, float]],
        note: Callable[[str], None],
        interruptions: Interruptions,
    ) -> Iterator[None]:
        """Track what happens inside the block, and then give the trackers a short time to send the rest."""
        processes = list[TrackerProcess]()
        with ExitStack() as ending:
            ending.callback(_end, processes, interruptions)  # first, since Ctrl-C can come while one starts
            if spans := self._start_spans(folder, note):
                processes.append(spans)
            self._spans = spans
            if self.uses_wandb:
                processes.append(wandb := self._start_wandb(folder, note))

                def send_progress() -> None:
                    wandb.send(Progress(counts()))

                send_progress()
                ending.callback(send_progress)
                ending.callback(Repeating(send_progress, _PROGRESS_S).stop)
            yield

    def add(self, lines: Mapping[str, bytes]) -> None:
        """Take new lines of journals, by game id."""
        if not self._spans:
            return
        for game_id, content in lines.items():
            self._spans.send(Lines(game_id, content, None if game_id in self._in_play else self._plan.games[game_id]))
            self._in_play.add(game_id)

    def end_episode(self, game_id: str, failure: Failure | None) -> None:
        """Take a game that has left its room."""
        if self._spans and game_id in self._in_play:
            self._in_play.remove(game_id)
            self._spans.send(EpisodeEnd(game_id, failure, time()))

    def _start_wandb(self, folder: RunFolder, note: Callable[[str], None]) -> TrackerProcess:
        variables = {name: os.environ[name] for each in _WANDB_VARIABLES if os.environ.get(name := f"WANDB_{each}")}
        settings = WandbSettings(folder.path.absolute(), folder.record().provenance[WANDB_RUN], _name_of(folder))
        process = TrackerProcess("W&B", "gptnt_ray.tracking.wandb_run", variables, note)
        process.send(settings)
        return process

    def _start_spans(self, folder: RunFolder, note: Callable[[str], None]) -> TrackerProcess | None:
        manifest = self._plan.file.manifest
        if manifest.observability == "off":
            return None
        try:
            exporter = _exporter(is_expected=manifest.observability == "full")
        except InputError as error:  # GPTNT's manifests all state `observability`, and must run as they are
            note(f"Note: no spans are sent: {error}")
            return None
        if exporter is None:
            return None
        variables = {name: value for name, value in os.environ.items() if name.startswith("OTEL_")}
        process = TrackerProcess("The OTLP endpoint", "gptnt_ray.tracking.otlp", variables, note)
        process.send(SpanSettings(exporter, _name_of(folder), with_text=manifest.observability == "full"))
        return process


def _name_of(folder: RunFolder) -> str:
    return folder.name.rstrip("/").rpartition("/")[2] if folder.remote else folder.path.resolve().name


def _otlp_setting(name: str) -> str:
    """Read a standard variable. The one for traces alone comes first."""
    values = (os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}{name}", "").strip() for signal in ("TRACES_", ""))
    return next(filter(None, values), "")


def _exporter(*, is_expected: bool) -> str | None:
    """Name the module of the exporter that the variables ask for, if any. Raises InputError if it cannot be used."""
    switches = (("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none"))
    if any(os.environ.get(name, "").strip().lower() == off for name, off in switches):
        return None
    if not _otlp_setting("ENDPOINT"):
        if is_expected:
            raise InputError("observability is full, but OTEL_EXPORTER_OTLP_ENDPOINT is not set.")
        return None
    if (protocol := _otlp_setting("PROTOCOL").lower() or "http/protobuf") not in _EXPORTERS:
        raise InputError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol}. Set it to {' or '.join(_EXPORTERS)}.")
    ending = _EXPORTERS[protocol]
    with needing(package := f"opentelemetry-exporter-otlp-proto-{ending}", "observability"):
        version(package)
    return f"opentelemetry.exporter.otlp.proto.{ending}.trace_exporter"


def _end(processes: list[TrackerProcess], interruptions: Interruptions) -> None:
    began = monotonic()

    def may_wait() -> bool:
        limit = _END_IF_INTERRUPTED_S if interruptions.happened else _END_S
        return monotonic() - began < limit and not interruptions.was_repeated

    try:
        for process in processes:
            process.send(RunEnd(interruptions.happened))
        for process in processes:
            while not process.has_ended.wait(_POLL_S) and may_wait():
                pass
    finally:
        for process in processes:
            process.stop(f"it had not taken everything {monotonic() - began:.0f} s after the last game")
