"""Freeze a partner's profile. A frozen one never changes, since games' identities depend on it."""

import re
from collections.abc import Sequence
from pathlib import Path

from gptnt_ray.analysis.partner_figures import study_partner
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.partner_profile import PartnerProfile, is_path, path_for, read_partner_profile
from gptnt_ray.results.storage.remote import locate
from gptnt_ray.system.writing import write_atomically

_NAME = re.compile(r"\w[\w.+@ -]{0,59}(?<! )")


def freeze_partner(
    player: str,
    *dirs: str | Path,
    name: str | None = None,
    only: str | Sequence[str] = (),
    summary_by: str | None = None,
) -> PartnerProfile:
    """Build `player`'s profile from run folders, and keep it as `partners/NAME.json`. NAME defaults to the player's.

    `only` holds selectors, such as `clock=step`. `summary_by` names a model player, who is sent one request, on the
    first folder's bill. If that fails, SeatError is raised. Freezing the same again changes and costs nothing.
    """
    path = frozen_path(player, name)
    folders = [locate(each) for each in dirs]
    evidence = study_partner(player, folders, [only] if isinstance(only, str) else only)
    profile, author = evidence.profile, None
    if summary_by is not None:
        from gptnt_ray.runner.partner_summary import summarise, summariser  # it loads the model libraries

        writer = summariser(summary_by)
        author = writer.name, writer.model_name
        if not path.exists():
            profile = profile.model_copy(update={"summary": summarise(evidence, writer, folders[0])})
    if path.exists():
        return _frozen_already(path, profile, author)
    write_atomically(path, profile.model_dump_json(indent=1) + "\n")
    return profile


def frozen_path(player: str, name: str | None) -> Path:
    """Give the file of a partner profile, or raise InputError for a name that cannot be a file's."""
    path = path_for(chosen := player if name is None else name)
    if is_path(chosen) or not _NAME.fullmatch(path.stem):
        advice = "Give --name up to 60 letters, digits, dots and dashes, without .json."
        raise InputError(f"{chosen!r} cannot name a profile. {advice}")
    return path


def _frozen_already(path: Path, figures: PartnerProfile, author: tuple[str, str] | None) -> PartnerProfile:
    advice = "Choose another --name, or delete the file if no run uses it."
    try:
        frozen = read_partner_profile(path)
    except InputError as error:
        raise InputError(f"{error}\nIt was left as it is. {advice}") from None
    unlike = [key for key, value in figures if key != "summary" and value != getattr(frozen, key)]
    frozen_author = (frozen.summary.player, frozen.summary.model) if frozen.summary else None
    if frozen_author != author:
        unlike.append("summary")
    if unlike:
        raise InputError(f"{path} is frozen with other content ({', '.join(unlike)}). {advice}")
    return frozen
