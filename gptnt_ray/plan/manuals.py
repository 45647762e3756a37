"""Choose the manual that each setup's players read."""

from collections.abc import Sequence

from gptnt_ray.config.errors import InputError, blamed
from gptnt_ray.experiments.manifest import PlaySettings
from gptnt_ray.experiments.manual_profile import KtaneContentDocument, OfficialDocument
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.plan.conditions import LoadedCondition
from gptnt_ray.rules.manual.manual import BuiltInManual, Manual, TextManual
from gptnt_ray.rules.manual.own_manual import RulesLabel, read_manual
from gptnt_ray.rules.rule_file import rules_named
from gptnt_ray.rules.rule_set import RuleSet, rule_set

_STANDARD = RulesLabel(1)


class Manuals:
    """The user's own manual, or else the built-in one for each suite's rules."""

    def __init__(self, settings: PlaySettings, source: str) -> None:
        with blamed(source, "manual"):
            self._own = read_manual(settings.manual) if settings.manual else None
        self._own_rules = self._own.rules if self._own else None
        if settings.manual_rules is not None:
            with blamed(source, "manual_rules"):
                if self._own is None:
                    raise InputError("there is no `manual`. To play by other rules, use `rules`.")
                self._own_rules = _label(settings.manual_rules)
                if self._own.rules not in (None, self._own_rules):
                    raise InputError(f"{settings.manual} itself says that it describes {self._own.rules}.")
        self.notes: dict[str, None] = {}

    def manual_for(self, spec: ExperimentSpec, condition: LoadedCondition, unusual: Sequence[str]) -> Manual:
        """Give the manual for a suite whose missions also have these `unusual` modules."""
        rule_seed, has_text_view = spec.mission_spec.rule_seed, "text-view" in condition.ablations
        if self._own is None:
            listed = _built_in_for(spec, condition.rules or rule_set(rule_seed))
            built_in = listed.covering(unusual)
            if added := ", ".join(built_in.documents[len(listed.documents) :]):
                self.notes[f"The manual profile of {spec.suite_name} lacks {added}. The pages were added."] = None
            return TextManual(built_in) if has_text_view else built_in
        if has_text_view:
            raise InputError("text-view needs the built-in manual. Remove `manual`.")
        if unusual:
            self.notes[f"Your manual must also cover {', '.join(unusual)}, for {spec.suite_name}."] = None
        self._check_describes(RulesLabel.of(condition.rules) if condition.rules else RulesLabel(rule_seed))
        return self._own

    def _check_describes(self, played: RulesLabel) -> None:
        if self._own_rules is None and played == _STANDARD:
            self.notes["Your manual is taken to describe the standard rules. To say so, add `manual_rules: 1`."] = None
        elif self._own_rules is None:
            raise InputError(
                f"these games are played by {played}, and the manual does not say which rules it describes. If it is "
                f"written for those, add `manual_rules: {_as_written(played)}`. If it is the standard manual, play by "
                "rule seed 1: name revision 1 of the suite, as in single-self-sync@1, and give no `rules`. "
                "A fork or an export reads these keys from `manifest` in the folder's run.json."
            )
        elif self._own_rules != played:
            raise InputError(
                f"these games are played by {played}, and the manual describes {self._own_rules}. "
                "Choose a revision of the suite, `rules` or a manual so that they agree."
            )


def _label(stated: int | str) -> RulesLabel:
    return RulesLabel(int(stated)) if str(stated).isdecimal() else RulesLabel.of(rules_named(str(stated)))


def _as_written(rules: RulesLabel) -> object:
    if isinstance(rules.key, int):
        return rules.key
    return rules.name if rules.name.removeprefix("fresh-").isdecimal() else "THE_FILE_OF_THOSE_RULES"


def _built_in_for(spec: ExperimentSpec, rules: RuleSet) -> BuiltInManual:
    names = []
    for document in spec.manual_profile.documents:
        if not isinstance(document, KtaneContentDocument | OfficialDocument) or document.language != "en":
            raise InputError(f"the built-in manual has no page for {document!r}. Give your own with `manual`.")
        names.append(document.id)
    return BuiltInManual(rules, tuple(names))
