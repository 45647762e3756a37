"""Check what a bundle's manifest says of the code that made it."""

import re
from collections.abc import Iterator

from gptnt_ray.config.digest import digest
from gptnt_ray.results.statics import StaticsIdentity
from gptnt_ray.submissions import manifest as bundle_format
from gptnt_ray.submissions.manifest import (
    MANIFEST,
    BundleManifest,
    RunnerDetails,
    StaticsDetails,
)

_VERSION = re.compile(r"v?(\d+(?:\.\d+)*)([._-]?(a|b|rc|post|dev)\d*)*(\+[a-z0-9._-]+)?", re.IGNORECASE)
_SHA256 = r"sha256:[0-9a-f]{64}"
_RELEASE_FORMS = {
    "release_tag": (r"v\d+\.\d+\.\d+", "vX.Y.Z"),
    "release_commit": (r"[0-9a-f]{40}", "40 hex digits"),
    "release_protected_content_digest": (_SHA256, "sha256: and 64 hex digits"),
    "protected_content_digest": (_SHA256, "sha256: and 64 hex digits"),
}


def provenance_problems(manifest: BundleManifest) -> Iterator[str]:
    """Yield what is inconsistent in a bundle's stated origin. Nothing here can prove that it is true."""
    provenance = manifest.provenance
    if isinstance(provenance, bundle_format.Schema1Provenance):
        version = _VERSION.fullmatch(provenance.gptnt_version)
        if version is None or not version[1].strip("0."):
            yield f"gptnt_version is {provenance.gptnt_version!r}, which names no release."
    elif manifest.gptnt_ray:
        yield from _our_problems(provenance, manifest.gptnt_ray)
    else:
        yield from _release_problems(provenance)


def provenance_warnings(manifest: BundleManifest) -> Iterator[str]:
    """Yield what a reader should know of a bundle's origin, though it is valid."""
    ours, other_limits = manifest.gptnt_ray, []
    if isinstance(ours, StaticsDetails):
        yield (
            f"these are not upstream-release results: gptnt_ray {ours.version} made them, with its own prompts. "
            "They do not meet the GPTNT leaderboard's provenance rule."
        )
        other_limits = [ours.other_usage_limits]
    elif ours:
        yield (
            f"these are not upstream-release results: gptnt_ray {ours.version} made them, with the {ours.backend} "
            f"back end and the {ours.clock} clock. They do not meet the GPTNT leaderboard's provenance rule."
        )
        if ours.privileged:
            yield "a player was privileged: it was scripted, or could use magic."
        other_limits = [each for setup in ours.setups for each in setup.other_usage_limits.values()]
    if keys := sorted({key for each in other_limits for key in each}):
        yield f"GPTNT's usage_limits cannot hold {' or '.join(keys)}: see other_usage_limits in {MANIFEST}."
    if isinstance(manifest.provenance, bundle_format.Schema1Provenance):
        if not manifest.provenance.git_sha:
            yield "git_sha is null, so the code that played is not known exactly."
        elif manifest.provenance.git_sha.endswith("-dirty"):
            yield "git_sha ends in -dirty: the code had changes that were not committed."
    if isinstance(manifest.measured, StaticsIdentity) and not manifest.measured.resolved_revision:
        yield "the data set is not pinned to a revision."


def _our_problems(provenance: bundle_format.ReleaseProvenance, ours: RunnerDetails | StaticsDetails) -> Iterator[str]:
    version = ours.version + bundle_format.VERSION_SUFFIX
    if provenance != bundle_format.ReleaseProvenance(gptnt_version=version):
        yield f"gptnt_ray is no GPTNT release: gptnt_version must be {version}, and the rest null."
    if isinstance(ours, StaticsDetails):
        return
    if ours.privileged != any(setup.privileged for setup in ours.setups):
        yield "gptnt_ray.privileged disagrees with its setups."
    for setup in ours.setups:
        if digest(setup.ingredients) != setup.setup_id:
            yield f"the setup {setup.setup_id} is not the hash of its ingredients."


def _release_problems(provenance: bundle_format.ReleaseProvenance) -> Iterator[str]:
    for key, (pattern, form) in _RELEASE_FORMS.items():
        if not re.fullmatch(pattern, getattr(provenance, key) or ""):
            yield f"{key} must be {form}, found {getattr(provenance, key)!r}."
    if provenance.release_tag and provenance.release_tag != f"v{provenance.gptnt_version}":
        yield f"gptnt_version is {provenance.gptnt_version}, but release_tag is {provenance.release_tag}."
    if provenance.protected_content_modified is not False:
        yield f"protected_content_modified must be false, found {provenance.protected_content_modified!r}."
    elif provenance.protected_content_digest != provenance.release_protected_content_digest:
        yield "protected_content_modified is false, but the two protected digests differ."
