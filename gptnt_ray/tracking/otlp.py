"""The process that sends a run's spans to the OTLP endpoint in the standard variables."""

import logging
from importlib import import_module
from time import time

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from gptnt_ray._version import __version__
from gptnt_ray.episode.journal import event_of
from gptnt_ray.tracking.messages import EpisodeEnd, Lines, SpanSettings
from gptnt_ray.tracking.spans import GameSpans
from gptnt_ray.tracking.worker import Driver, hidden, serve

_MOST_WAITING_SPANS = 50_000


def send_spans(driver: Driver) -> None:
    """Turn the journals' lines into spans until the run ends."""
    settings: SpanSettings = driver.settings
    logging.getLogger("opentelemetry").addHandler(driver)
    logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)  # it warns of what it then retries
    attributes = {"service.version": __version__, "gptnt.run": settings.run_name, **Resource.create().attributes}
    if str(attributes["service.name"]).startswith("unknown_service"):
        attributes["service.name"] = "gptnt-ray"
    provider = TracerProvider(resource=Resource(hidden(attributes)))
    exporter = import_module(settings.exporter).OTLPSpanExporter()
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=_MOST_WAITING_SPANS))
    tracer, games = provider.get_tracer("gptnt_ray", __version__), dict[str, GameSpans]()
    for message in driver.messages():
        match message:
            case Lines(game_id, content, game):
                if game:
                    games[game_id] = GameSpans(tracer, game, with_text=settings.with_text)
                for line in content.splitlines():
                    games[game_id].add(event_of(line))
            case EpisodeEnd(game_id, failure, at):
                games.pop(game_id).end(failure, at)
    for spans in games.values():
        spans.end(None, time())
    provider.shutdown()


if __name__ == "__main__":
    serve(send_spans)
