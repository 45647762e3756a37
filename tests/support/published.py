"""Bundles as GPTNT 1.x writes them, of made-up games on the first revision of `single-self-sync`."""

import json
from functools import cache
from pathlib import Path

import polars as pl

from gptnt_ray.experiments.lock import SHIPPED_LOCK, SuiteLock
from gptnt_ray.submissions.manifest import fingerprint_of
from gptnt_ray.submissions.suites import FrozenSuite
from mocks.projects import write


@cache
def _suite():
    return FrozenSuite(*SuiteLock.from_lock_path(SHIPPED_LOCK).load_suite("single-self-sync", 1))


def published(path, name, *, day=1, suite_digest=None, lost=()):
    """It has the ten Wires missions alone. All are won, but for those of the seeds in `lost`."""
    suite, start = _suite(), f"2026-03-{day:02}T10:00:00Z"
    measured = {"suite_name": "single-self-sync", "suite_revision": 1}
    capabilities = {"player_name": name, "player_type": "ai", "interaction_location_method": "set-of-marks"}
    usage = {"input_tokens": 100, "output_tokens": 10}
    identity = {"display_name": name, "organisation": "Tests", "is_os_model": True, "url": None}
    player = {"capabilities": capabilities, "identity": identity, "fingerprint": fingerprint_of(capabilities, 1, name)}
    manifest = {
        "schema_version": 1,
        "submission_id": name,
        "measured": measured | {"suite_digest": suite_digest or min(suite.schema_1_digests)},
        "submitter": {},
        "players": [{"role": role, **player} for role in ("defuser", "expert")],
        "provenance": {"gptnt_version": "1.0.0"},
        "run_date": start,
    }
    write(Path(path, "submission.yaml"), manifest)
    rows = []
    for mission in (each for each in suite.missions if list(each.components) == ["Wires"]):
        is_won = mission.seed not in lost
        state = {"seed": mission.seed, "strikes": [], "isSolved": is_won, "isDetonated": not is_won}
        state |= {"timerModule": {"secondsRemaining": 5.5 * is_won}, "modules": [{"name": "Wires", "isSolved": is_won}]}
        spec = {"mission_spec": mission.model_dump(mode="json"), "start_time": start}
        row = {"final_bomb_state": json.dumps(state), "mission_key": f"{mission.seed}|Wires", "seed": mission.seed}
        row |= {"mission_set": "single_module", "modules": ["Wires"], "attempt": 1, "communication_style": "sync"}
        row |= dict.fromkeys(("defuser_has_manual", "is_strike_out", "is_hard_crash"), False) | {"strike_count": 0}
        row |= {"is_solved": is_won, "is_detonated": not is_won, "is_timed_out": not is_won}
        row |= {"seconds_remaining": 5.5 * is_won, "num_modules_solved": int(is_won)}
        for role in ("defuser", "expert"):
            spec[f"{role}_protocol"] = getattr(suite.suite, f"{role}_protocol").model_dump(mode="json")
            row |= {f"{role}_name": name, f"{role}_capability_fingerprint": player["fingerprint"]}
            row |= {f"{role}_capabilities": json.dumps(capabilities), f"{role}_usage": json.dumps(usage)}
        rows.append(measured | row | {"experiment_descriptor": json.dumps({"experiment_spec": spec})})
    pl.DataFrame(rows).write_parquet(Path(path, "experiments.parquet"))
    return path
