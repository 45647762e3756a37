"""Choose the manual that each setup's players read."""

from collections.abc import Sequence
from pathlib import Path

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.manual_profile import KtaneContentDocument, OfficialDocument
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.plan.conditions import LoadedCondition
from gptnt_ray.rules.manual.manual import BuiltInManual, Manual, TextManual
from gptnt_ray.rules.manual.own_manual import read_manual
from gptnt_ray.rules.rule_set import RuleSet, rule_set


class Manuals:
    """The user's own manual, or else the built-in one for each suite's rules."""

    def __init__(self, path: Path | None) -> None:
        self._own = read_manual(path) if path else None
        self._own_rule_seed = self._own.rule_seed if self._own else None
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
        if has_text_view or condition.rules:
            setting = "text-view" if has_text_view else "`rules`"
            raise InputError(f"{setting} needs the built-in manual. Remove `manual`.")
        if unusual:
            self.notes[f"Your manual must also cover {', '.join(unusual)}, for {spec.suite_name}."] = None
        if self._own_rule_seed is None:
            self._own_rule_seed = rule_seed
            self.notes[f"Your manual does not state its rule seed. It must be for {rule_seed}."] = None
        if self._own_rule_seed != rule_seed:
            raise InputError(
                f"{spec.suite_name}@{spec.suite_revision} plays rule seed {rule_seed}, and `manual` serves rule "
                f"seed {self._own_rule_seed}. Choose a revision or a manual so that they agree."
            )
        return self._own


def _built_in_for(spec: ExperimentSpec, rules: RuleSet) -> BuiltInManual:
    names = []
    for document in spec.manual_profile.documents:
        if not isinstance(document, KtaneContentDocument | OfficialDocument) or document.language != "en":
            raise InputError(f"the built-in manual has no page for {document!r}. Give your own with `manual`.")
        names.append(document.id)
    return BuiltInManual(rules, tuple(names))
