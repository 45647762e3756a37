"""Players: what they can do, what they are told, and how their replies are read. The names are GPTNT's."""

from gptnt_ray.experiments.manifest import PlayerSpec
from gptnt_ray.game.actions import (
    AIResponseErrorType,
    DoNothingAction,
    GameActionType,
    InteractGameAction,
    KtaneGameplayInput,
    LotteryGameAction,
    MagicGameAction,
    PixelLocation,
    PlayerOutputType,
    RelativeCoordinate,
    ScaledLocation,
    SendMessageAction,
    SingleAlphabetLetter,
)
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.seat import CommunicationStyle, PlayerProtocol, PlayerRole
from gptnt_ray.models.offline import (
    DummyDefuserModel,
    DummyExpertModel,
    LotteryDefuserModel,
    MagicDefuserModel,
)
from gptnt_ray.players.capabilities import (
    CoordinateMode,
    InteractionLocationMethod,
    PlayerCapabilities,
    PlayerDeps,
    PlayerIdentity,
    PlayerType,
    ThinkingMethod,
    fingerprint_model_settings,
)
from gptnt_ray.players.conversation import Conversation
from gptnt_ray.players.parsing.parsers import (
    ExceededMaxOutputTokensError,
    InnerMonologueReasoningParser,
    InvalidOutputFormatError,
    ReactStyleReasoningParser,
    ReasoningParsingError,
)
from gptnt_ray.players.predictor import (
    ActionPredictor,
    AgentCallResult,
    DispatchedAgentCallResult,
    ExceptionRecoveryChain,
    ExperimentInstance,
)
from gptnt_ray.players.prompts.feedback import NaughtyOutputBehaviourFeedbackGenerator
from gptnt_ray.players.prompts.requests import AgentMessageInput
from gptnt_ray.players.reference.player import ReferencePlayer
from gptnt_ray.rules.manual.manual import built_in_manual

__all__ = [
    "AIResponseErrorType",
    "ActionPredictor",
    "AgentCallResult",
    "AgentMessageInput",
    "CommunicationStyle",
    "Conversation",
    "CoordinateMode",
    "DispatchedAgentCallResult",
    "DoNothingAction",
    "DummyDefuserModel",
    "DummyExpertModel",
    "ExceededMaxOutputTokensError",
    "ExceptionRecoveryChain",
    "ExperimentInstance",
    "GameActionType",
    "ImageDimensions",
    "InnerMonologueReasoningParser",
    "InteractGameAction",
    "InteractionLocationMethod",
    "InvalidOutputFormatError",
    "KtaneGameplayInput",
    "LotteryDefuserModel",
    "LotteryGameAction",
    "MagicDefuserModel",
    "MagicGameAction",
    "NaughtyOutputBehaviourFeedbackGenerator",
    "PixelLocation",
    "PlayerCapabilities",
    "PlayerDeps",
    "PlayerIdentity",
    "PlayerOutputType",
    "PlayerProtocol",
    "PlayerRole",
    "PlayerSpec",
    "PlayerType",
    "ReactStyleReasoningParser",
    "ReasoningParsingError",
    "ReferencePlayer",
    "RelativeCoordinate",
    "ScaledLocation",
    "SendMessageAction",
    "SingleAlphabetLetter",
    "ThinkingMethod",
    "built_in_manual",
    "fingerprint_model_settings",
]
