"""Watch a game through hooks, and keep a transcript of your own."""

from pathlib import Path

from gptnt_ray import Player, play
from gptnt_ray.sdk import GameEnd, GameStart, Hooks, Message, Step, Strike


class Transcript(Hooks):
    def on_start(self, start: GameStart) -> None:
        self.lines = [f"# Mission {start.mission.mission_key}"]

    def on_step(self, step: Step) -> None:
        if step.action:
            self.lines.append(f"- {step.game_time:.0f} s: {step.action} ({step.grade})")

    def on_message(self, message: Message) -> None:
        self.lines.append(f"- {message.sender}: {message.text}")

    def on_strike(self, strike: Strike) -> None:
        self.lines.append(f"- Strike {strike.count}, on {strike.module}")

    def on_end(self, end: GameEnd) -> None:
        Path("transcript.md").write_text("\n".join([*self.lines, f"Outcome: {end.outcome}\n"]), encoding="utf-8")


play("Wires-234", defuser=Player.create(hooks=[Transcript]))
print(Path("transcript.md").read_text(encoding="utf-8"))
