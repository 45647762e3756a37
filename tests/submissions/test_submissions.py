import json
import shutil
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

import polars as pl
import pytest
import yaml

import gptnt_ray
from gptnt_ray.compat.v1 import v1_suite_digest
from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.events import Failure
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.experiments.lock import SuiteLock
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.plan.identity import model_ingredients
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.records import RunRecord, StoredGame
from gptnt_ray.submissions.checking import check_bundle, fingerprint_problems
from gptnt_ray.submissions.manifest import read_bundle_manifest
from gptnt_ray.submissions.provenance import provenance_problems
from gptnt_ray.submissions.rows import read_records
from mocks.projects import cli, freeze_suite, plan_of, play_here, write
from tests.support.shared import DATA, ROOT, needs_shared_data

PUBLISHED = DATA / "gptnt/v1/submissions"
MISSIONS = [
    KtaneMissionSpec(seed=seed, time_limit=limit, components=["Wires"], optional_widgets=1)
    for seed, limit in ((1, 45), (2, 3))
]
PAIRS = {"suites": ["mine"], "players": ["reference", "test-expert"], "only": {}}
SIGNED = ("--submitter.name", "Tests: é", "--submitter.contact", "007")
OURS = "20260304_reference_*_mine_1"
RELEASE = {
    "gptnt_version": "2.1.1",
    "release_commit": "a" * 40,
    "release_tag": "v2.1.1",
    "release_protected_content_digest": "sha256:" + "b" * 64,
    "protected_content_digest": "sha256:" + "b" * 64,
    "protected_content_modified": False,
}


def store_run(path, **keys):
    plan = plan_of(**keys)
    players = {
        name: {
            "model": model_ingredients(entry.model_identity),
            "identity": entry.identity.model_dump(mode="json"),
            "capabilities": entry.capabilities.model_dump(mode="json"),
        }
        for name, entry in plan.roster.items()
    }
    stamps = {"release": "0.0.7", "started_at": datetime(2026, 3, 4, 23, 59, 0, 250, tzinfo=UTC)}
    folder = RunFolder(Path(path))
    folder.write_record(RunRecord(provenance={}, manifest={}, players=players, plan=plan.setups()))
    for game, play in zip(plan.games.values(), play_here(**keys), strict=True):
        folder.store(StoredGame(**dict(game), plays=[play.model_copy(update=stamps)]))


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("played")), pytest.MonkeyPatch.context() as patch:
        patch.delenv("CONFIGS", raising=False)
        freeze_suite(MISSIONS, pairing="pairwise")
        store_run("run", **PAIRS)
        assert cli("submission", "new", "run", "--output-dir", "made", *SIGNED).exit_code == 0
        return Path.cwd()


@pytest.fixture
def run(played, project):
    shutil.copytree(played, project, dirs_exist_ok=True)
    return RunFolder(Path("run"))


@pytest.fixture
def bundle(played):
    """Away from the project that made it."""
    [source] = played.glob(f"made/{OURS}")
    return Path(shutil.copytree(source, source.name))


@pytest.fixture
def published():
    [source] = PUBLISHED.glob("*gemini*multi-self-sync_1")
    Path(source.name).mkdir()
    for path in source.iterdir():
        shutil.copyfile(path, Path(source.name, path.name))
    return Path(source.name)


def new(*arguments, status=0):
    result = cli("submission", "new", *arguments, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def refusal(*directories):
    [made] = new(*directories, "--model", "reference", status=1)
    assert made["bundle"] is None
    assert not Path("output").exists()
    return made["error"]


def failures(folder):
    return "\n".join(f"{each.check}: {each.message}" for each in check_bundle(folder).failures)


def manifest_of(folder):
    return yaml.safe_load((folder / "submission.yaml").read_text(encoding="utf-8"))


def set_key(folder, place, value):
    manifest = inner = manifest_of(folder)
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
    for step in steps:
        inner = inner[step]
    inner[last] = value
    write(folder / "submission.yaml", manifest)


def rows_of(folder):
    return pl.read_parquet(folder / "experiments.parquet").to_dicts()


def save_rows(folder, rows):
    pl.DataFrame(rows, infer_schema_length=None).write_parquet(folder / "experiments.parquet")


def with_json(row, column, **changes):
    return {**row, column: json.dumps(json.loads(row[column]) | changes)}


def restate(folder, change):
    """Store a run's games as those of other setups. `change` edits a setup's ingredients and gives its new fields."""
    record, files = folder.record(), folder.files(finished=True)
    for planned in record.plan:
        games = list(folder.read([files[game_id] for game_id in planned.game_ids]))
        fields = change(planned.ingredients)
        planned.setup = planned.setup.model_copy(update={**fields, "setup_id": digest(planned.ingredients)})
        planned.game_ids = [digest([planned.setup.setup_id, game.game_id]) for game in games]
        for game, game_id in zip(games, planned.game_ids, strict=True):
            folder.store(game.model_copy(update={"setup": planned.setup, "game_id": game_id}))
    folder.write_record(record)
    return files.values()


def restated_copy(change):
    for path in restate(RunFolder(shutil.copytree(Path("run"), Path("other"))), change):
        path.unlink()
    return "other"


def on_the_real_game(ingredients):
    ingredients["backend"] = ["ktane", 1]
    return {"backend": "ktane"}


@pytest.mark.slow
@needs_shared_data
def test_the_published_bundles_are_valid():
    result = cli("submission", "validate", PUBLISHED, "--json")
    reports = json.loads(result.stdout)
    assert (result.exit_code, len(reports), sum(each["games"] for each in reports)) == (0, 12, 1800)
    assert all(each["valid"] for each in reports)
    warnings = [warning["message"] for each in reports for warning in each["warnings"]]
    assert sum("git_sha is null" in each for each in warnings) == 12
    assert sum("time_limit differs from the suite's in 1 of" in each for each in warnings) == 1


@needs_shared_data
def test_the_published_manifest_of_schema_4_checks():
    manifest = read_bundle_manifest(DATA / "gptnt/v2/submission-qwen3-5-27b.yaml")
    assert manifest.defuser.fingerprint == "0117ad6179e70f1fed7b33dcfc0359ba"
    assert [*fingerprint_problems(manifest), *provenance_problems(manifest)] == []
    assert manifest.derived_id == manifest.submission_id
    assert manifest.folder_name == "20260908_qwen3-5-27b_0117ad61_multi-self-async_2"


@pytest.mark.slow
@pytest.mark.parametrize("which", ["bundle", pytest.param("published", marks=needs_shared_data)])
def test_a_row_that_is_missing_doubled_or_altered_fails(which, request):
    folder = request.getfixturevalue(which)
    assert failures(folder) == ""
    row, *rest = rows_of(folder)
    flags = ("is_solved", "is_detonated", "is_timed_out", "is_strike_out", "defuser_has_manual")
    counts = ("strike_count", "num_modules_solved", "seconds_remaining")
    unsolved = [{**module, "isSolved": False} for module in json.loads(row["final_bomb_state"])["modules"]]
    unfinished = {"isSolved": False, "isDetonated": False, "modules": unsolved}
    for expected, changed in [
        ("coverage: missing row", []),
        ("coverage: duplicate row", [row, row]),
        ("coverage: unknown row", [{**row, "mission_key": "5|Wires"}]),
        *((f"{name} is {not row[name]}", [{**row, name: not row[name]}]) for name in flags),
        *((f"{name} is {row[name] + 1}", [{**row, name: row[name] + 1}]) for name in counts),
        *((name, [{**row, name: "other"}]) for name in ("suite_name", "mission_set", "defuser_name", "expert_name")),
        ("seed is 5", [{**row, "seed": 5}]),
        ("modules is not", [{**row, "modules": ["Maze"]}]),
        ("ended as a crash", [{**row, "is_hard_crash": True}]),
        ("ended as incomplete", [with_json(row, "final_bomb_state", **unfinished)]),
        ("with a module that is not", [with_json(row, "final_bomb_state", isSolved=True, modules=unsolved)]),
        ("mission's seed", [with_json(row, "final_bomb_state", seed=5)]),
        ("mission's strike limit", [with_json(row, "final_bomb_state", maxStrikes=5)]),
        ("mission's modules", [with_json(row, "final_bomb_state", modules=[])]),
        ("mission's time limit", [with_json(row, "final_bomb_state", timerModule={"secondsRemaining": 999})]),
        ("defuser_capabilities", [with_json(row, "defuser_capabilities", tokens_per_image=9)]),
        ("final_bomb_state: its text: line 1, column 2: broken JSON", [{**row, "final_bomb_state": "{"}]),
        ("final_bomb_state: its text: it is nested more", [{**row, "final_bomb_state": "[" * 100_000}]),
    ]:
        save_rows(folder, [*changed, *rest])
        assert expected in failures(folder)


@needs_shared_data
@pytest.mark.parametrize(
    ("place", "value", "expected"),
    [
        ("measured.suite_digest", "e11696124eb3f31712f2842ab1f34774", "suite: multi-self-sync@1, as it is frozen"),
        ("provenance.gptnt_version", "0.0.0", "names no release"),
        ("provenance.gptnt_version", "latest", "names no release"),
        ("players.0.capabilities.tokens_per_image", 9, "players.0.fingerprint is"),
        ("run_date", "2026-02-24T01:00:00Z", "run_date must be the earliest"),
    ],
)
def test_an_altered_manifest_of_schema_1_fails(published, place, value, expected):
    set_key(published, place, value)
    assert expected in failures(published)


@pytest.mark.slow
def test_our_bundles_are_valid_and_say_what_made_them(run):
    result = cli("submission", "validate", "made")
    assert result.exit_code == 0
    assert "Valid: 2 of 2." in result.stdout
    assert result.stdout.count("not upstream-release results") == result.stdout.count("was privileged") == 2
    [folder] = Path("made").glob(OURS)
    manifest = manifest_of(folder)
    details = manifest["provenance"].pop("gptnt_ray")
    assert manifest["provenance"] == {**dict.fromkeys(RELEASE), "gptnt_version": "0.0.7+gptnt.ray"}
    assert len(details.pop("setups")) == 2
    ours = {"format_version": 1, "version": "0.0.7", "backend": "simulator", "clock": "step", "privileged": True}
    assert details == ours
    assert manifest["submitter"] == {"name": "Tests: é", "contact": "007", "affiliation": None}


def test_a_bundle_holds_the_runs_games(run):
    games = gptnt_ray.load("run").games.collect().rows_by_key("game_id", named=True, unique=True)
    rows = [row for folder in Path("made").iterdir() for row in rows_of(folder)]
    assert sorted(row["game_id"] for row in rows) == sorted(games)
    assert {row["outcome"] for row in rows} == {"solved", "timeout"}
    for row in rows:
        game, usages = games[row["game_id"]], [json.loads(row[f"{role}_usage"]) for role in ("defuser", "expert")]
        assert (row["outcome"], row["expert_name"]) == (game["outcome"], game["expert"])
        assert sum(usage["output_tokens"] for usage in usages) == game["output_tokens"]


@needs_shared_data
def test_our_bundle_has_the_keys_of_published_ones(bundle):
    def shape(value):
        return {key: shape(inner) for key, inner in value.items()} if isinstance(value, dict) else None

    ours, theirs = manifest_of(bundle), yaml.safe_load((DATA / "gptnt/v2/submission-qwen3-5-27b.yaml").read_bytes())
    del ours["provenance"]["gptnt_ray"]  # GPTNT ignores an unknown key there, and nowhere else
    assert shape(ours) == shape(theirs)
    rows, [source] = rows_of(bundle), PUBLISHED.glob("*gemini*multi-self-sync_1")
    their_row, their_player = rows_of(source)[0], theirs["players"][0]
    for capabilities in (
        *(player["capabilities"] for player in ours["players"]),
        *(json.loads(row[f"{role}_capabilities"]) for row in rows for role in ("defuser", "expert")),
    ):
        optional = {"model_settings": None}
        assert shape(capabilities | optional) == shape(their_player["capabilities"] | optional)
    assert shape(ours["players"][0] | {"capabilities": None}) == shape(their_player | {"capabilities": None})
    for column in ("defuser_usage", "expert_usage", "final_bomb_state"):
        assert json.loads(rows[0][column]).keys() <= json.loads(their_row[column]).keys()


def test_each_game_has_uuids_of_version_4_that_are_its_own_and_stay(run):
    def uuids(folder):
        columns = ("session_id", "defuser_uuid", "expert_uuid", "game_uuid")
        return [row[column] for row in rows_of(*Path(folder).glob(OURS)) for column in columns]

    first = uuids("made")
    assert (len(set(first)), {UUID(each).version for each in first}) == (16, {4})
    new("run", "--model", "reference", "--output-dir", "again")
    assert uuids("again") == first
    for game in run.read(run.files(finished=True).values()):
        game.plays[0].started_at = game.plays[0].started_at.replace(second=1)
        run.store(game)
    new("run", "--model", "reference", "--output-dir", "later")
    assert set(uuids("later")).isdisjoint(first)


def test_a_limit_that_gptnt_has_no_key_for_is_kept_apart_and_named(run):
    record = run.record()
    record.players["test-expert"]["capabilities"]["usage_limits"]["per_request_input_tokens_limit"] = 9000
    run.write_record(record)
    [made] = new("run", "--model", "reference", *SIGNED)
    assert "cannot hold per_request_input_tokens_limit" in " ".join(made["notes"])
    manifest, [plain] = manifest_of(Path(made["bundle"])), Path("made").glob(OURS)
    assert manifest["players"] == manifest_of(plain)["players"]
    assert {"cost_limit", "per_request_input_tokens_limit"}.isdisjoint(
        manifest["players"][0]["capabilities"]["usage_limits"]
    )
    kept = [setup["other_usage_limits"] for setup in manifest["provenance"]["gptnt_ray"]["setups"]]
    assert kept == [{}, {"expert": {"per_request_input_tokens_limit": 9000}}]


def test_a_bundle_of_the_first_release_is_valid_and_scores():
    stored = ROOT / "tests/stored/bundle-version-1"
    assert cli("submission", "validate", stored).exit_code == 0
    rows = json.loads(cli("results", stored, "--json").stdout)
    scores = [(row["expert"], row["backend"], row["solved"], row["games"]) for row in rows]
    assert sorted(scores) == [("reference", "simulator", 1, 2), ("test-expert", "simulator", 0, 2)]


def test_our_bundle_never_passes_for_the_real_game_without_our_key(bundle):
    set_key(bundle, "provenance.gptnt_ray", None)
    assert "lacks provenance.gptnt_ray" in cli("results", bundle).stderr


def test_a_solo_suite_makes_a_bundle():
    freeze_suite(MISSIONS[1:], pairing="no_expert", defuser={"include_manual": True})
    store_run("run", **{**PAIRS, "players": ["reference"]})
    [made] = new("run", *SIGNED)
    assert [player["role"] for player in manifest_of(Path(made["bundle"]))["players"]] == ["defuser"]
    assert [row["expert_uuid"] for row in rows_of(Path(made["bundle"]))] == [None]
    assert cli("submission", "validate").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "value", "expected"),
    [
        ("schema_version", 3, "only 1 and 4"),
        ("provenance.gptnt_ray.format_version", 2, "from a newer release"),
        ("submission_id", "mine", "submission_id must be 2026-03-04_reference_"),
        ("players.0.identity.display_name", "Other", "must be named 20260304_other_"),
        ("players.0.capabilities.tokens_per_image", 9, "players.0.fingerprint is"),
        ("players.1.role", "defuser", "exactly one defuser"),
        ("submitter.contact", None, "submitter.contact is blank"),
        ("measured.suite_digest", "0" * 32, "but suite.lock gives"),
        ("measured.suite_revision", 2, "with mine@2 alone"),
        ("run_date", "soon", "expected a time"),
        ("provenance.release_tag", "v2.1.1", "is no GPTNT release"),
        ("gptnt_ray", {}, "both at the top level and under provenance"),
        ("provenance.gptnt_ray", None, "release_commit must be 40 hex digits"),
        ("provenance.gptnt_ray", None, "the manifest does not say so"),
        ("provenance.gptnt_ray.backend", "ktane", "backend is 'simulator'"),
        ("provenance.gptnt_ray.privileged", False, "disagrees with its setups"),
        ("provenance.gptnt_ray.setups.0.ingredients.clock", "wall", "not the hash of its ingredients"),
    ],
)
def test_an_altered_manifest_fails(bundle, place, value, expected):
    set_key(bundle, place, value)
    assert expected in failures(bundle)


def test_a_row_of_schema_4_must_have_the_suites_mission_and_manual(bundle):
    row, *rest = rows_of(bundle)
    for expected, changed in [
        ("suite's mission in time_limit", with_json(row, "mission_spec", timeLimit=999)),
        ("manual_profile is not", with_json(row, "manual_profile", include_frontmatter=True)),
        ("defuser_protocol is not", with_json(row, "defuser_protocol", allow_magic_actions=True)),
        ("fingerprint is '0'", {**row, "fingerprint": "0"}),
        ("gptnt_version is '2.1.1'", {**row, "gptnt_version": "2.1.1"}),
    ]:
        save_rows(bundle, [changed, *rest])
        assert expected in failures(bundle)


def test_a_releases_provenance_must_hold_together(bundle):
    started = {"start_time": manifest_of(bundle)["run_date"], "setup_id": None}
    save_rows(bundle, [row | RELEASE | started for row in rows_of(bundle)])
    set_key(bundle, "provenance", RELEASE)
    assert (failures(bundle), check_bundle(bundle).warnings) == ("", [])
    for expected, change in [
        ("but release_tag is v2.1.0", {"release_tag": "v2.1.0"}),
        ("must be false, found None", {"protected_content_modified": None}),
        ("digests differ", {"protected_content_digest": "sha256:" + "c" * 64}),
        ("row 1 (1|1|Wires): release_commit", {"release_commit": "d" * 40}),
    ]:
        set_key(bundle, "provenance", RELEASE | change)
        assert expected in failures(bundle)


def test_a_suite_that_only_has_an_official_name_is_pointed_out():
    freeze_suite(MISSIONS[1:], name="multi-self-sync")
    store_run("run", suites=["multi-self-sync@1"], players=["reference"], only={})
    assert "the bundle's multi-self-sync@1 differs from the official one." in new("run")[0]["notes"]


def test_a_statics_bundle(bundle):
    task = {"task_name": "expert-vqa", "hf_repo_id": "a/b", "dataset_split": "test"}
    manifest = manifest_of(bundle) | {"provenance": RELEASE}
    manifest["measured"] = task | {"requested_revision": None, "resolved_revision": None}
    manifest["submission_id"] = manifest["submission_id"].replace("mine@1", "expert-vqa@unpinned")
    folder = write(f"{bundle.name.replace('mine_1', 'expert-vqa_unpinned')}/submission.yaml", manifest).parent
    assert failures(folder) == "payload: metrics.json is missing."
    write(folder / "metrics.json", '{"accuracy": 0.5}')
    assert failures(folder) == ""
    assert "not pinned" in check_bundle(folder).warnings[0].message
    write(bundle / "metrics.json", "{}")
    assert "the other kind" in failures(bundle)


@pytest.mark.parametrize("name", ["submission.yaml", "experiments.parquet", "suite.lock"])
def test_a_broken_file_fails_and_runs_nothing(bundle, name):
    whole = (bundle / name).read_bytes()
    code = b"!!python/object/apply:os.mkdir [ran]"
    odd = (b"a = " + b"[" * 5000, b"- " * 600, b"a: !!bool maybe", b"a: !!timestamp soon")
    for content in (b"", b"\xff\x00", whole[: len(whole) // 2], *odd, code, None):
        (bundle / name).unlink() if content is None else (bundle / name).write_bytes(content)
        result = cli("submission", "validate", ".")
        assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "Valid: 0 of 1.")
    assert not Path("ran").exists()


def test_damage_inside_the_table_prints_no_trace(capfd):
    path = Path("experiments.parquet")
    pl.DataFrame({"seed": [1, 2], "modules": [["Wires"], []]}).write_parquet(path, statistics=False)
    whole, seen = path.read_bytes(), set()
    for place in range(4, len(whole), 3):
        path.write_bytes(whole[:place] + b"\x7e" + whole[place + 1 :])
        try:
            read_records(path)
        except InputError as error:
            seen.add(type(error.__context__))
    assert pl.exceptions.PanicException in seen
    assert capfd.readouterr().err == ""


def test_a_manifest_as_an_editor_saves_it_is_valid(bundle):
    text = (bundle / "submission.yaml").read_text(encoding="utf-8")
    unquoted = text.replace("'2026-03-04T23:59:00Z'", "2026-03-04T23:59:00Z  # a comment")
    assert unquoted != text
    (bundle / "submission.yaml").write_text(unquoted, encoding="utf-8-sig", newline="\r\n")
    with chdir(bundle.rename(write("my [é] bundles/note.txt", "").parent / bundle.name)):
        assert cli("submission", "validate", ".").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("validate", "absent"), "is not a folder"),
        (("validate", "run"), "holds no bundle"),
        (("new", "made"), "not a run folder"),
        (("new", "run", "--suite", "mien"), "Did you mean 'mine'"),
        (("new", "run", "--model", "refrence"), "Did you mean 'reference'"),
        (("new", "run", "--output-dir", "batch.yaml/out"), "a file is in the way"),
    ],
)
def test_bad_input(run, arguments, expected):
    result = cli("submission", *arguments)
    assert result.exit_code == 2
    assert expected in result.stderr


def test_a_rebuild_keeps_the_submitter_and_never_replaces_another_setups_bundle(run):
    chosen = ("--output-dir", "made", "--model", "reference", "--suite", "mine@1")
    [made] = new("run", *chosen, "--submitter.affiliation", "Lab")
    before = manifest_of(Path(made["bundle"]))
    assert before["submitter"] == {"name": "Tests: é", "contact": "007", "affiliation": "Lab"}
    assert "other setups" in new(restated_copy(on_the_real_game), *chosen, status=1)[0]["error"]
    assert manifest_of(Path(made["bundle"])) == before


@pytest.mark.slow
def test_unlike_setups_are_not_pooled(run):
    assert "differ in backend" in refusal("run", restated_copy(on_the_real_game))
    [made] = new("other", "--model", "reference")
    assert manifest_of(Path(made["bundle"]))["provenance"]["gptnt_ray"]["backend"] == "ktane"
    assert "submitter.name is blank" in " ".join(made["notes"])


def test_games_of_an_earlier_setup_are_named_when_left_out(run):
    restate(run, on_the_real_game)
    [made] = new("run", "--model", "reference")
    assert made["games"] == 4
    assert sum(note.startswith("left out: 2 games") for note in made["notes"]) == 2


def test_a_game_that_failed_or_was_played_twice_stops_the_bundle(run):
    shutil.copytree("run", "copy")
    files = run.files(finished=True)
    game = next(each for each in run.read(files.values()) if each.plays[0].outcome == "solved")
    files[game.game_id].unlink()
    failed = EpisodeResult(failure=Failure(message="No answer.", remedy="retry"), started_at=game.plays[0].started_at)
    run.store(game.model_copy(update={"plays": [failed]}))
    assert "1 of the suite's 2 missions have no finished game" in refusal("run")
    assert [each["games"] for each in new("run", "copy", "--output-dir", "both")] == [4, 4]
    run.store(game.model_copy(update={"game_id": "again", "attempt": 2}))
    assert "played more than once" in refusal("run", "copy")


@pytest.mark.parametrize("other", [{}, {"game_id": "again", "attempt": 2}])
def test_no_bundle_is_made_of_the_games_that_happened_to_finish(run, other):
    game = next(each for each in run.read(run.files(finished=True).values()) if each.setup.defuser == "reference")
    stopped = RunFolder(Path("stopped"))
    stopped.write_record(run.record().model_copy(update={"plan": []}))
    begun = EpisodeResult(started_at=datetime.now(UTC), steps=game.plays[-1].steps[:1])
    stopped.store(game.model_copy(update={**other, "plays": [begun]}))
    assert "in stopped, and not finished there" in refusal("stopped", "run")


def test_a_bundle_keeps_its_restarts(run):
    game = next(each for each in run.read(run.files(finished=True).values()) if each.setup.defuser == "reference")
    failed = EpisodeResult(failure=Failure(message="No answer.", remedy="retry"))
    run.store(game.model_copy(update={"plays": [failed, *game.plays]}))
    [made] = new("run", "--model", "reference")
    assert any(note.startswith("1 games were started over") for note in made["notes"])
    assert sum(row["restarted"] for row in json.loads(cli("results", made["bundle"], "--json").stdout)) == 1


def test_a_player_that_changed_since_is_not_described_as_it_is_now(run):
    record = run.record()
    record.players["test-expert"]["capabilities"]["tokens_per_image"] += 1
    run.write_record(record)
    assert "no longer describes test-expert" in refusal("run")


def test_a_run_under_the_first_digest_is_bundled_under_todays(run):
    suite, missions = SuiteLock.from_lock_path().load_suite("mine")
    first = v1_suite_digest(suite, missions)

    def as_first(ingredients):
        ingredients["suite"][2] = first
        return {"suite_digest": first}

    [made] = new(restated_copy(as_first), "--model", "reference", *SIGNED)
    assert manifest_of(Path(made["bundle"]))["measured"]["suite_digest"] == suite.digest_for(missions) != first
    assert failures(Path(made["bundle"])) == ""
    shutil.rmtree("output")
    Path("lockfiles/suites.lock").unlink()
    assert "Run this in the project that froze it" in refusal("run")


def test_a_bundle_scores_as_its_run_does_and_the_two_count_once(run):
    def scores(*directories):
        rows = json.loads(cli("results", *directories, "--json").stdout)
        keys = ("setup_id", "backend", "privileged", "games", "solved", "owed", "ci_high", "modules_solved", "timeouts")
        return [[row[key] for key in keys] for row in rows]

    assert len(scores("run")) == 4
    assert scores("made") == scores("run") == scores("made", "run")
