"""Notice a model whose turns all come back blocked or empty. Its setup cannot work, so it has not lost."""

from collections.abc import Collection

from gptnt_ray.episode.events import REFLECTION, Failure, Rewound
from gptnt_ray.episode.journal import Journal
from gptnt_ray.game.actions import AIResponseErrorType as Flag
from gptnt_ray.game.seat import PlayerRole, Reply

_MOST_IN_A_ROW = 10
_FEWEST_THAT_TELL = 3
_JUST_BEFORE_S = 1e-6
BLOCKED = "blocked by a content filter. See the provider's safety settings, and the player's instructions"
EMPTY = (
    "empty, or all in the reasoning field. If it is your own server, correct or remove its --reasoning-parser, "
    "or set chat_template_kwargs to match"
)


def is_unanswered(reply: Reply) -> bool:
    """Say whether a model's turn was blocked, or has no text though the model did not run out of tokens."""
    is_blank = not (reply.raw_output or "").strip() and Flag.max_output_tokens_exceeded not in reply.errors
    return bool(reply.errors) and (is_blank or Flag.guardrail_violation in reply.errors)


def take_back_unanswered(
    journal: Journal, role: PlayerRole, people: Collection[PlayerRole], *, is_over: bool
) -> Failure | None:
    """Fail a game in which all of a role's turns, or its last ten, were unanswered, and take those turns back.

    If that comes again in a later run, after turns that were answered, the cause is in this game, and it is scored.
    Beside any `people` it never is, and the last three turns are enough. A person's strike is not taken back.
    """
    episode = journal.episode
    answers = sorted((step, each.reply) for (own, step), each in episode.answers.items() if own == role and each.reply)
    turns = [(step, reply) for step, reply in answers if step != REFLECTION and (role, step) in episode.asked]
    for struck in (step for step in episode.steps.values() if step.grade == "strike" and step.role in people):
        turns = [(step, reply) for step, reply in turns if episode.asked[role, step].observed_at > struck.game_time]
    answered = [number for number, (_, reply) in enumerate(turns) if not is_unanswered(reply)]
    latest = turns[answered[-1] + 1 :] if answered else turns
    if answered and not people and any(isinstance(event, Rewound) and event.role == role for event in journal.events):
        return None
    if len(latest) < (_FEWEST_THAT_TELL if is_over and (people or not answered) else _MOST_IN_A_ROW):
        return None
    step, reply = latest[0]
    since = episode.asked[role, step].observed_at
    # A model's moves that go with them will be a second sample.
    is_restart = any(
        each.action and each.input_tokens != 0 and each.observed_at >= since for each in episode.steps.values()
    )
    journal.append(Rewound(seconds=since - _JUST_BEFORE_S, role=role, is_restart=is_restart))
    cause = BLOCKED if Flag.guardrail_violation in reply.errors else EMPTY
    message = f"the game is not scored, since the {role.title()}'s last {len(latest)} turns were all {cause}."
    return Failure(message=f"{message} {reply.raw_output or ''}".strip(), remedy="fail", role=role)
