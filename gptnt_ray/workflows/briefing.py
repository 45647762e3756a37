"""What players are given to read, and whether it fits their context."""

from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.experiments.manual_profile import KtaneContentDocument, OfficialDocument
from gptnt_ray.experiments.suite import Suite
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.players.conversation import estimated_tokens, token_budget
from gptnt_ray.players.prompts import built_in_prompts, read_prompts
from gptnt_ray.project.errors import InputError
from gptnt_ray.rules.manual.manual import BuiltInManual, Manual
from gptnt_ray.rules.manual.own_manual import read_manual
from gptnt_ray.rules.rule_set import rule_set


class Briefing:
    def __init__(self, file: ManifestFile) -> None:
        manifest = file.manifest
        with file.blamed("prompts"):
            self.prompts = read_prompts(manifest.prompts) if manifest.prompts else built_in_prompts()
        with file.blamed("manual"):
            self._own_manual = read_manual(manifest.manual) if manifest.manual else None
        self._own_rule_seed = self._own_manual.rule_seed if self._own_manual else None
        self.notes: list[str] = []

    def manual_for(self, suite: Suite) -> Manual:
        if self._own_manual is None:
            return _built_in_for(suite)
        if self._own_rule_seed is None:
            self._own_rule_seed = suite.manual_rule_seed
            self.notes.append(f"Your manual does not state its rule seed. It must be for {self._own_rule_seed}.")
        if self._own_rule_seed != suite.manual_rule_seed:
            raise InputError(
                f"{suite.name}@{suite.revision} plays rule seed {suite.manual_rule_seed}, and `manual` serves rule "
                f"seed {self._own_rule_seed}. Choose a revision or a manual so that they agree."
            )
        return self._own_manual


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


def _built_in_for(suite: Suite) -> Manual:
    names = []
    for document in suite.manual_profile.documents:
        if not isinstance(document, KtaneContentDocument | OfficialDocument) or document.language != "en":
            raise InputError(f"the built-in manual has no page for {document!r}. Give your own with `manual`.")
        names.append(document.id)
    return BuiltInManual(rule_set(suite.manual_rule_seed), tuple(names))
