"""Write a player in Python, play it here or on Ray, and compare its variants."""

from gptnt_ray.episode.events import GameEnd, GameStart, Message, Step, Strike
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.experiments.partner_profile import PartnerProfile
from gptnt_ray.game.actions import DoNothingAction, GameActionType, InteractGameAction, SendMessageAction
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import Observation, View
from gptnt_ray.players.part_calls import ask_model
from gptnt_ray.players.parts import Actor, Command, Hooks, Memory, Observer, PastTurn, Situation, Speaker
from gptnt_ray.players.player import Player
from gptnt_ray.runner.partners import freeze_partner
from gptnt_ray.sdk.playing import GameFailedError, PlayedGame, play, play_async
from gptnt_ray.sdk.running import PlayerContractError, arena, check_player, run

__all__ = [
    "Actor",
    "Command",
    "Directives",
    "DoNothingAction",
    "GameActionType",
    "GameEnd",
    "GameFailedError",
    "GameStart",
    "Hooks",
    "InteractGameAction",
    "KtaneMissionSpec",
    "Memory",
    "Message",
    "Observation",
    "Observer",
    "PartnerProfile",
    "PastTurn",
    "PlayedGame",
    "Player",
    "PlayerContractError",
    "SendMessageAction",
    "Situation",
    "Speaker",
    "Step",
    "Strike",
    "View",
    "arena",
    "ask_model",
    "check_player",
    "freeze_partner",
    "play",
    "play_async",
    "run",
]
