"""Whether what a bundle says of its origin holds together. Nothing here can prove that it is true."""

import re
from collections.abc import Iterator

from gptnt_ray.config.digest import digest
from gptnt_ray.submissions.manifest import (
    OUR_MARK,
    Addition,
    FirstProvenance,
    Manifest,
    ReleaseProvenance,
    StaticsIdentity,
)
from gptnt_ray.submissions.row_checks import disagreements
from gptnt_ray.submissions.rows import Row

_VERSION = re.compile(r"v?(\d+(?:\.\d+)*)([._-]?(a|b|rc|post|dev)\d*)*(\+[a-z0-9._-]+)?", re.IGNORECASE)
_SHA256 = r"sha256:[0-9a-f]{64}"
_RELEASE_FORMS = {
    "release_tag": (r"v\d+\.\d+\.\d+", "vX.Y.Z"),
    "release_commit": (r"[0-9a-f]{40}", "40 hex digits"),
    "release_protected_content_digest": (_SHA256, "sha256: and 64 hex digits"),
    "protected_content_digest": (_SHA256, "sha256: and 64 hex digits"),
}


def provenance_problems(manifest: Manifest) -> Iterator[str]:
    provenance = manifest.provenance
    if isinstance(provenance, FirstProvenance):
        version = _VERSION.fullmatch(provenance.gptnt_version)
        if version is None or not version[1].strip("0."):
            yield f"gptnt_version is {provenance.gptnt_version!r}, which names no release."
    elif manifest.gptnt_ray:
        yield from _our_problems(provenance, manifest.gptnt_ray)
    else:
        yield from _release_problems(provenance)


def provenance_warnings(manifest: Manifest) -> Iterator[str]:
    if ours := manifest.gptnt_ray:
        yield (
            f"these are not upstream-release results: gptnt_ray {ours.version} made them, with the {ours.backend} "
            f"back end and the {ours.clock} clock. They do not meet the GPTNT leaderboard's provenance rule."
        )
        if ours.privileged:
            yield "a player was privileged: it was scripted, or could use magic."
    if isinstance(manifest.provenance, FirstProvenance):
        if not manifest.provenance.git_sha:
            yield "git_sha is null, so the code that played is not known exactly."
        elif manifest.provenance.git_sha.endswith("-dirty"):
            yield "git_sha ends in -dirty: the code had changes that were not committed."
    if isinstance(manifest.measured, StaticsIdentity) and not manifest.measured.resolved_revision:
        yield "the data set is not pinned to a revision."


def row_provenance_problems(row: Row, manifest: Manifest) -> Iterator[str]:
    if manifest.schema_version == 1:  # a bundle of then could gather games from several commits
        return
    expected = dict(manifest.provenance)
    if ours := manifest.gptnt_ray:
        setup = next(
            (s for s in ours.setups if (s.expert_fingerprint or "") == row.expert_capability_fingerprint), None
        )
        expected |= {"backend": ours.backend, "clock": ours.clock}
        expected |= {"setup_id": setup and setup.setup_id, "privileged": setup and setup.privileged}
    elif row.column("setup_id") is not None:
        yield "it was made by gptnt_ray, but the manifest does not say so."
    yield from disagreements(row, expected, "the manifest")


def _our_problems(provenance: ReleaseProvenance, ours: Addition) -> Iterator[str]:
    if provenance != ReleaseProvenance(gptnt_version=ours.version + OUR_MARK):
        yield f"gptnt_ray is no GPTNT release: gptnt_version must be {ours.version}{OUR_MARK}, and the rest null."
    if ours.privileged != any(setup.privileged for setup in ours.setups):
        yield "gptnt_ray.privileged disagrees with its setups."
    for setup in ours.setups:
        if digest(setup.ingredients) != setup.setup_id:
            yield f"the setup {setup.setup_id} is not the hash of its ingredients."


def _release_problems(provenance: ReleaseProvenance) -> Iterator[str]:
    for key, (pattern, form) in _RELEASE_FORMS.items():
        if not re.fullmatch(pattern, getattr(provenance, key) or ""):
            yield f"{key} must be {form}, found {getattr(provenance, key)!r}."
    if provenance.release_tag and provenance.release_tag != f"v{provenance.gptnt_version}":
        yield f"gptnt_version is {provenance.gptnt_version}, but release_tag is {provenance.release_tag}."
    if provenance.protected_content_modified is not False:
        yield f"protected_content_modified must be false, found {provenance.protected_content_modified!r}."
    elif provenance.protected_content_digest != provenance.release_protected_content_digest:
        yield "protected_content_modified is false, but the two protected digests differ."
