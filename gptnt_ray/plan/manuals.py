"""What players are given to read, and whether it fits their context."""

from collections import defaultdict
from collections.abc import Iterable

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.manual_profile import KtaneContentDocument, OfficialDocument
from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.plan.conditions import LoadedCondition
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.players.conversation import estimated_tokens, token_budget
from gptnt_ray.players.prompts.instructions import built_in_prompts, read_prompts
from gptnt_ray.rules.manual.manual import BuiltInManual, Manual
from gptnt_ray.rules.manual.own_manual import read_manual
from gptnt_ray.rules.manual.text_manual import TextManual
from gptnt_ray.rules.rule_set import RuleSet, rule_set


class Briefing:
    def __init__(self, file: ManifestFile) -> None:
        manifest = file.manifest
        with file.blamed("prompts"):
            self.prompts = read_prompts(manifest.prompts) if manifest.prompts else built_in_prompts()
        with file.blamed("manual"):
            self._own_manual = read_manual(manifest.manual) if manifest.manual else None
        self._own_rule_seed = self._own_manual.rule_seed if self._own_manual else None
        self._unusual_modules = defaultdict[tuple[str, int], set[str]](set)
        self.notes: list[str] = []

    def expect(self, suite: str, revision: int, missions: Iterable[KtaneMissionSpec]) -> None:
        """The suite's manual must cover these missions, also where they go beyond the standard modules."""
        names = (name for mission in missions for name in mission.components)
        self._unusual_modules[suite, revision].update(name for name in names if name not in MODULE_IDS)

    def unusual_modules(self, spec: ExperimentSpec) -> list[str]:
        return sorted(self._unusual_modules[spec.suite_name, spec.suite_revision])

    def manual_for(self, spec: ExperimentSpec, terms: LoadedCondition) -> Manual:
        rule_seed, in_words = spec.mission_spec.rule_seed, "text-view" in terms.ablations
        unusual = self.unusual_modules(spec)
        if self._own_manual is None:
            listed = _built_in_for(spec, terms.rules or rule_set(rule_seed))
            built_in = listed.covering(unusual)
            if added := built_in.documents[len(listed.documents) :]:
                self._note(f"The manual profile of {spec.suite_name} lacks {', '.join(added)}. The pages were added.")
            return TextManual(built_in) if in_words else built_in
        if in_words or terms.rules:
            raise InputError(f"{'text-view' if in_words else '`rules`'} needs the built-in manual. Remove `manual`.")
        if unusual:
            self._note(f"Your manual must also cover {', '.join(unusual)}, for {spec.suite_name}.")
        if self._own_rule_seed is None:
            self._own_rule_seed = rule_seed
            self.notes.append(f"Your manual does not state its rule seed. It must be for {self._own_rule_seed}.")
        if self._own_rule_seed != rule_seed:
            raise InputError(
                f"{spec.suite_name}@{spec.suite_revision} plays rule seed {rule_seed}, and `manual` serves rule "
                f"seed {self._own_rule_seed}. Choose a revision or a manual so that they agree."
            )
        return self._own_manual

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def check_room(capabilities: PlayerCapabilities, instructions: str, manual: Manual | None) -> None:
    """Refuse a limit that cannot hold what is never dropped, and one turn that is always kept."""
    pages = manual.texts if manual else []
    longest_reply = (capabilities.model_settings or {}).get("max_tokens")
    needed = estimated_tokens([instructions, *pages], len(pages), capabilities)
    needed += longest_reply if isinstance(longest_reply, int) else 0
    if needed > (budget := token_budget(capabilities)):
        raise InputError(
            f"capabilities.usage_limits.input_tokens_limit: {capabilities.usage_limits.input_tokens_limit} is too "
            f"small. The instructions{', the manual' if manual else ''} and one reply take about {needed} tokens, "
            f"and after room for frames it leaves {max(0, int(budget))}."
        )


def _built_in_for(spec: ExperimentSpec, rules: RuleSet) -> BuiltInManual:
    names = []
    for document in spec.manual_profile.documents:
        if not isinstance(document, KtaneContentDocument | OfficialDocument) or document.language != "en":
            raise InputError(f"the built-in manual has no page for {document!r}. Give your own with `manual`.")
        names.append(document.id)
    return BuiltInManual(rules, tuple(names))
