"""The contract check, as one line of an author's tests."""

from collections import defaultdict

from gptnt_ray.config.errors import InputError
from gptnt_ray.runner.contract import Finding, examine
from gptnt_ray.sdk.arguments import Arguments, Entry


class PlayerContractError(InputError):
    """A player breaks the contract. The message has every check that failed, and `findings` has them all."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n\n".join(["The player breaks its contract.", *failures_in(self.findings)])


def check_player(player: Entry) -> list[Finding]:
    """Play short games with a mock for the model, here and in a second process. It needs no key.

    `player` is a `Player`, or anything that a roster takes. Raises PlayerContractError if any check fails.
    """
    arguments = Arguments()
    findings = examine(arguments.spec(player, "gptnt_ray.check_player", "player"), arguments.given)
    if failures_in(findings):
        raise PlayerContractError(findings)
    return findings


def failures_in(findings: list[Finding]) -> list[str]:
    """Word the checks that failed. Those that failed in the same way are told of together."""
    checks = defaultdict[str, list[str]](list)
    for each in findings:
        if each.verdict == "fail":
            checks[each.note].append(each.check)
    return [f"{'; '.join(names)}:\n{note}" for note, names in checks.items()]
