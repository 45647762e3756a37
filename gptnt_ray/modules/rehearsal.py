"""A game in turns between two scripted players, with no profile or manifest."""

from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import Sight
from gptnt_ray.game.protocol import PlayerProtocol, PlayerRole
from gptnt_ray.match.loops import play
from gptnt_ray.match.match import Match, Participant
from gptnt_ray.match.records import Play
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.players.reference.player import ReferencePlayer
from gptnt_ray.players.script_voice import ScriptVoice
from gptnt_ray.players.seat import PlayerSeat
from gptnt_ray.simulator.simulator import Simulator

_CAPABILITIES = PlayerCapabilities(
    player_name="reference", player_type="ai", thinking_method="thinking-out-loud", structured_output_mode=None
)
_SIGHT = Sight(with_view=True, with_frames=False)


async def played_by_reference(mission: KtaneMissionSpec) -> Play:
    game = Simulator(mission)

    def seated(role: PlayerRole) -> Participant:
        terms = PlayerProtocol(role=role, communication_style="sync", is_playing_alone=False, include_manual=False)
        deps = PlayerDeps(_CAPABILITIES, terms)
        voice = ScriptVoice(ReferencePlayer().script(terms, game.bomb.rules), deps)
        return Participant(PlayerSeat(deps, voice), terms, _SIGHT)

    return await play(Match(game, {"defuser": seated("defuser"), "expert": seated("expert")}), "step")
