from dataclasses import dataclass

from gptnt_ray.game.seat import Reply


@dataclass(frozen=True)
class Latency:
    """What a reply is declared to take on the `tokens` clock, whatever it really took."""

    fixed_s: float
    input_token_s: float
    output_token_s: float

    def seconds(self, reply: Reply) -> float:
        usage = reply.usage
        return self.fixed_s + usage.input_tokens * self.input_token_s + usage.output_tokens * self.output_token_s
