"""The spans of turns that a plain run does not have. Times are seconds after a game's start."""

from datetime import UTC, datetime

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from gptnt_ray.episode.events import Answer, Asked, Failure, Start
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import CallRecord, PartCall, TurnRecord, Usage
from gptnt_ray.game.seat import Reply
from gptnt_ray.tracking.spans import GameSpans
from mocks.projects import plan_of
from mocks.trackers import spans_in

ASKED = Asked(role="defuser", step=1, at=1)


def spans_of(*events, failure=None, ended=10):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    [game] = plan_of(players=["reference"]).games.values()
    spans = GameSpans(provider.get_tracer("test"), game, with_text=False)
    for event in (Start(at=datetime.fromtimestamp(0, UTC), release="", sight=ObservationConfig()), *events):
        spans.add(event)
    spans.end(failure, ended)
    return {span.name.split()[0]: span for span in spans_in(encode_spans(exporter.get_finished_spans()))}


def answer(sent, received, at, reply=None, **more):
    stamps = (datetime.fromtimestamp(each, UTC).isoformat() for each in (sent, received))
    response = dict(zip(("request_timestamp", "timestamp"), stamps, strict=True))
    call = CallRecord(request=[], responses=[response], usage=Usage(5, 2), model_seconds=received - sent)
    return Answer(role="defuser", step=1, reply=reply, record=TurnRecord(call=call, **more), at=at)


def test_a_call_that_a_part_fails_on_has_its_span_then_and_not_again_when_the_turn_goes_on():
    failure = Failure(message="the speaker failed: it cannot say 'Cut it'.", remedy="stop", role="defuser")
    before = spans_of(ASKED, answer(2, 3, at=4), failure=failure)
    assert (before["chat"].start, before["chat"].end, before["defuser"].error) == (2, 3, "the speaker failed")
    assert spans_of(answer(-8, -7, at=1, reply=Reply("do_nothing"))).keys() == {"game", "defuser"}


def test_spans_stay_inside_their_parents_when_the_nodes_clocks_differ():
    spans = spans_of(ASKED, answer(-3, 30, at=4, reply=Reply("do_nothing")), ended=2)
    assert [(span.start, span.end) for span in spans.values()] == [(1, 4), (1, 4), (0, 4)]


def test_other_paid_calls_are_events_of_the_turn_and_a_pause_is_no_error():
    aside = {"part_calls": [PartCall(request="", text="", usage=Usage(7, 1))], "discarded": [Usage(9, 1)]}
    paused = Failure(message="the run was stopped.", remedy="pause")
    spans = spans_of(ASKED, answer(2, 3, at=4, reply=Reply("do_nothing"), **aside), failure=paused)
    events = [(name, facts["gen_ai.usage.input_tokens"]) for name, facts in spans["defuser"].events]
    assert events == [("call by a part", 7), ("discarded reply", 9)]
    assert (spans["game"].error, spans["game"].attributes["gptnt.is_paused"]) == (None, True)
