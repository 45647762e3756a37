"""`submission.yaml`, in GPTNT's schemas 1 and 4, and our addition to schema 4."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.config.reading import read_yaml
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.experiments.suite import SuiteIdentity
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.players.capabilities import PlayerCapabilities, PlayerIdentity
from gptnt_ray.results.statics import StaticsIdentity

MANIFEST, GAMES, LOCK = "submission.yaml", "experiments.parquet", "suite.lock"
DETAILS_VERSION: Final = 1
VERSION_SUFFIX = "+gptnt.ray"
"""It ends `gptnt_version`, so that ours is never read as one of GPTNT's."""
GPTNT_USAGE_LIMITS = (
    *("request_limit", "tool_calls_limit", "input_tokens_limit"),
    *("output_tokens_limit", "total_tokens_limit", "count_tokens_before_request"),
)
"""The keys of `usage_limits` in GPTNT's release of pydantic-ai. Its reader refuses any other."""
_NEW_IN_SCHEMA_4 = {"coordinate_scale", "model_settings"}


def parse_time(text: str) -> datetime:
    """Parse an ISO 8601 time into UTC. One without a zone is taken to be in UTC."""
    try:
        parsed = datetime.fromisoformat(text)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"expected a time such as 2026-02-18T18:25:11Z, found {text!r}.") from None


def _checked_time(text: str) -> str:
    parse_time(text)
    return text


# YAML reads a time without quotes as a datetime, and a key with nothing after it as null.
Time = Annotated[
    str, BeforeValidator(lambda v: v.isoformat() if isinstance(v, datetime) else v), AfterValidator(_checked_time)
]
_Blankable = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class Submitter(StrictModel):
    """Who submits the bundle."""

    name: _Blankable = ""
    contact: _Blankable = ""
    affiliation: str | None = None


class SubmittedPlayer(StrictModel):
    """One player in one role, as a bundle describes it."""

    role: PlayerRole
    capabilities: dict[str, JsonValue]
    identity: PlayerIdentity
    fingerprint: str

    @property
    def name(self) -> str:
        return str(self.capabilities.get("player_name"))


class Schema1Provenance(StrictModel):
    """The code that played, as schema 1 states it."""

    gptnt_version: str
    git_sha: str | None = None


class ReleaseProvenance(StrictModel):
    """The GPTNT release that played, as schema 4 states it."""

    gptnt_version: str
    release_commit: str | None = None
    release_tag: str | None = None
    release_protected_content_digest: str | None = None
    protected_content_digest: str | None = None
    protected_content_modified: bool | None = None


class BundledSetup(StrictModel):
    """One of our setups whose games a bundle holds."""

    setup_id: str
    expert_fingerprint: str | None
    privileged: bool
    ingredients: dict[str, JsonValue]
    """What `setup_id` is the hash of."""
    other_usage_limits: dict[PlayerRole, dict[str, JsonValue]] = Field(default_factory=dict)
    """Those that are set, and that GPTNT has no key for."""


class RunnerDetails(StrictModel):
    """The `provenance.gptnt_ray` key of a bundle that we made: what GPTNT's format has no place for."""

    format_version: Literal[1]
    version: str
    backend: str = Field(min_length=1)
    clock: str
    privileged: bool
    setups: tuple[BundledSetup, ...] = Field(min_length=1)


class StaticsDetails(StrictModel):
    """The `provenance.gptnt_ray` key of a statics bundle that we made."""

    format_version: Literal[1]
    version: str
    items: int = Field(ge=1)
    metrics_digest: str
    ingredients: dict[str, JsonValue]
    """All that can move an answer."""
    other_usage_limits: dict[str, JsonValue] = Field(default_factory=dict)


class BundleManifest(StrictModel):
    """The contents of `submission.yaml`."""

    schema_version: Literal[1, 4]
    submission_id: str
    measured: SuiteIdentity | StaticsIdentity
    submitter: Submitter
    players: tuple[SubmittedPlayer, ...] = Field(min_length=1)
    provenance: Schema1Provenance | ReleaseProvenance
    run_date: Time
    gptnt_ray: RunnerDetails | StaticsDetails | None = None

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if [each.role for each in self.players] != ["defuser", *["expert"] * len(self.experts)]:
            raise ValueError("players: there must be exactly one defuser, listed first.")
        if len({each.fingerprint for each in self.experts}) < len(self.experts):
            raise ValueError("players: an expert is listed twice.")
        if self.gptnt_ray and self.schema_version == 1:
            raise ValueError("gptnt_ray: this key belongs only to a bundle in schema 4.")
        return self

    @property
    def defuser(self) -> SubmittedPlayer:
        return self.players[0]

    @property
    def experts(self) -> tuple[SubmittedPlayer, ...]:
        return self.players[1:]

    @property
    def derived_id(self) -> str:
        """The submission id that its date, Defuser and target give."""
        player = f"{_slug(self.defuser.name)}_{self.defuser.fingerprint[:8]}"
        return f"{parse_time(self.run_date):%Y-%m-%d}_{player}_{self.measured.target}"

    @property
    def folder_name(self) -> str:
        """The name that its folder must have."""
        player = f"{_slug(self.defuser.identity.display_name)}_{self.defuser.fingerprint[:8]}"
        name, _, revision = self.measured.target.rpartition("@")
        return f"{parse_time(self.run_date):%Y%m%d}_{player}_{_slug(name)}_{_slug(revision)}"

    def as_written(self) -> dict[str, Any]:
        """Give the file's data. Our key goes under `provenance`, the one place where GPTNT allows an unknown key."""
        data = self.model_dump(mode="json")
        if details := data.pop("gptnt_ray"):
            data["provenance"]["gptnt_ray"] = details
        return data


def read_bundle_manifest(path: Path) -> BundleManifest:
    """Read and check `submission.yaml`."""
    if not path.is_file():
        raise InputError(f"{path} is missing.")
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected keys and values.")
    # Release 0.1.0 wrote our key at the top level, which is where the model has it.
    if isinstance(provenance := data.get("provenance"), dict) and "gptnt_ray" in provenance:
        if "gptnt_ray" in data:
            raise InputError(f"{path}: gptnt_ray is both at the top level and under provenance.")
        data["gptnt_ray"] = provenance.pop("gptnt_ray")
    schema, details = data.get("schema_version"), data.get("gptnt_ray")
    if str(schema) not in ("1", "4"):
        raise InputError(f"{path}: schema_version: only 1 and 4 can be read, found {schema!r}.")
    version = details.get("format_version") if isinstance(details, dict) else None
    if isinstance(version, int) and version > DETAILS_VERSION:
        raise InputError(f"{path}: gptnt_ray.format_version is {version}, from a newer release. Upgrade.")
    # Each is read as the one shape that it can have, so that a slip gets one message.
    is_statics = isinstance(data.get("measured"), dict) and "task_name" in data["measured"]
    shapes: dict[str, type[StrictModel]] = {
        "measured": StaticsIdentity if is_statics else SuiteIdentity,
        "provenance": Schema1Provenance if int(str(schema)) == 1 else ReleaseProvenance,
    }
    if details is not None:
        shapes["gptnt_ray"] = StaticsDetails if is_statics else RunnerDetails
    parts = {key: validated(shape, data[key], path, under=key) for key, shape in shapes.items() if key in data}
    return validated(BundleManifest, {**data, **parts, "schema_version": int(str(schema))}, path)


def fingerprint_of(capabilities: dict[str, Any], schema: int, source: object) -> str:
    """Compute a fingerprint as that schema does, without usage limits, whose keys vary with pydantic-ai's release."""
    stated = {key: value for key, value in capabilities.items() if key != "usage_limits"}
    if schema == 4:
        return validated(PlayerCapabilities, stated, source).fingerprint
    if later := sorted(_NEW_IN_SCHEMA_4 & stated.keys()):
        raise InputError(f"{source}: {later[0]}: schema 1 has no such key.")
    stated["coordinate_scale"] = 1000 if stated.get("coordinate_mode") == "normalised" else None
    parsed = validated(PlayerCapabilities, stated, source)
    return digest(parsed.model_dump(mode="json", exclude={"usage_limits", *_NEW_IN_SCHEMA_4}))


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
