"""Missions, suites, locks, pairings, specs and manifests, under GPTNT's own names."""

from gptnt_ray.experiments.lock import MissionReference, SuiteLock, SuiteLockEntry, SuiteNotFrozenError
from gptnt_ray.experiments.manifest import PlayerSpec, RunManifest, SuiteSelector
from gptnt_ray.experiments.manual_profile import (
    KtaneContentAppendix,
    KtaneContentDocument,
    LocalDocument,
    ManualProfile,
    OfficialDocument,
)
from gptnt_ray.experiments.mission_files import load_missions
from gptnt_ray.experiments.mission_generator import MissionGenerator, MissionGeneratorConfig
from gptnt_ray.experiments.spec import ExperimentGenerator, ExperimentSpec, Pairing, PairingGenerator, PairingType
from gptnt_ray.experiments.suite import Suite, SuiteIdentity, SuiteMatchup
from gptnt_ray.game.game import BombOutcome
from gptnt_ray.game.mission import KtaneMissionSpec

__all__ = [
    "BombOutcome",
    "ExperimentGenerator",
    "ExperimentSpec",
    "KtaneContentAppendix",
    "KtaneContentDocument",
    "KtaneMissionSpec",
    "LocalDocument",
    "ManualProfile",
    "MissionGenerator",
    "MissionGeneratorConfig",
    "MissionReference",
    "OfficialDocument",
    "Pairing",
    "PairingGenerator",
    "PairingType",
    "PlayerSpec",
    "RunManifest",
    "Suite",
    "SuiteIdentity",
    "SuiteLock",
    "SuiteLockEntry",
    "SuiteMatchup",
    "SuiteNotFrozenError",
    "SuiteSelector",
    "load_missions",
]
