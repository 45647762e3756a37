import json
from pathlib import Path

import pytest

from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.manifest import RunManifest
from gptnt_ray.experiments.manifest_file import read_manifest
from gptnt_ray.results.swept import unswept_name
from mocks.projects import cli, client, games_in, plan_of, write_manifest, write_player
from mocks.provider import cuts_wires_234
from tests.support.games import SMALL

HEAT = "model_settings.temperature"
SECRET = "made-up-0123456789"


def swept(*arguments, **keys):
    return read_manifest(write_manifest(**keys), arguments, multirun=True).manifest


@pytest.mark.parametrize(
    ("argument", "values"),
    [
        (f"{HEAT}=0,0.6,1", [0, 0.6, 1]),
        (f"{HEAT}=0.5", [0.5]),
        (f"{HEAT}=1,null", [1, None]),
        (f"{HEAT}=choice(2,1)", [2, 1]),
        (f"{HEAT}=range(0,0.4,0.1)", [0, 0.1, 0.2, 0.3]),
        (f"{HEAT}=range(0,0.9,0.3)", [0, 0.3, 0.6]),
        (f"{HEAT}=sort(1,0,2,reverse=true)", [2, 1, 0]),
        (f"{HEAT}=shuffle(range(8))", [*range(8)]),
        ("instructions=Be brief.,Think twice.", ["Be brief.", "Think twice."]),
        ("""instructions="Stop, look!", 'Say "${x}".'""", ["Stop, look!", 'Say "${x}".']),
        ("model_settings.stop_sequences=[a,'b,c'],[]", [["a", "b,c"], []]),
        ("expert.model_settings={top_p:1},{seed:'1'}", [{"top_p": 1}, {"seed": "1"}]),
    ],
)
def test_values_are_read_as_hydra_reads_them(argument, values):
    key = argument.partition("=")[0]
    assert [cell[key] for cell in swept(argument).swept.values()] == values


def test_a_sweep_crosses_the_stated_conditions_and_other_overrides_still_apply():
    stated = {"stock": None, "slow, sure": {"instructions": {"defuser": "Look."}, "model_settings": {"seed": 1}}}
    others = ("only.limit=3", "only.modules=[Wires,Maze]")
    manifest = swept(f"{HEAT}=0,1", "instructions=Be brief.", *others, conditions=stated)
    assert list(manifest.conditions) == [
        f"{name},instructions=Be brief.,temperature={heat}" for name in stated for heat in (0, 1)
    ]
    assert [unswept_name(*cell) for cell in manifest.swept.items()] == ["stock", "stock", "slow, sure", "slow, sure"]
    last = [*manifest.conditions.values()][-1]
    assert (last.text_for("defuser"), last.text_for("expert")) == ("Look.\nBe brief.", "Be brief.")
    assert last.model_settings == {"seed": 1, "temperature": 1}
    assert (manifest.only.limit, manifest.only.modules) == (3, ["Wires", "Maze"])
    stored = manifest.model_dump(mode="json")
    assert RunManifest.model_validate(stored).model_dump(mode="json") == stored


def test_every_way_to_write_a_grid_gives_the_same_names():
    names = {"instructions=Go,temperature=0", "instructions=Go,temperature=1"}
    for manifest in (
        swept(f"{HEAT}=0,1", "instructions=Go"),
        swept("instructions=Go", f"{HEAT}=1.0,0.0"),
        swept(sweep={HEAT: [0, 1], "instructions": ["Go"]}),
        swept(sweep={"model_settings": {"temperature": "range(2)"}, "instructions": "Go"}),
        swept(f"{HEAT}=0,1", sweep={"model_settings": {"temperature": [5]}, "instructions": "Go"}),
        swept(f"sweep.{HEAT}=[0,1]", sweep={HEAT: [5], "instructions": "Go"}),
    ):
        assert manifest.conditions.keys() == names


def test_names_are_short_and_distinct():
    start = "Read back every instruction before you "
    values = [f"{start}cut.", f"{start}press.", "a,b", "a=b", "a b", "a\nb", "", None, "null", "1", 1, True, [1], "é"]
    cells = swept(sweep={"model_settings.extra_body.x": values}).swept
    assert len(cells) == len(values)
    assert all(len(name) <= 26 and name.isprintable() and unswept_name(name, cells[name]) is None for name in cells)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([f"{HEAT}=1,1.0"], "1 is among the values twice"),
        ([f"{HEAT}=0", f"{HEAT}=1"], "swept twice"),
        ([f"{HEAT}=interval(0,1)"], "an interval has no grid"),
        ([f"{HEAT}=glob(*)"], "a glob has nothing to match"),
        ([f"{HEAT}=range(0,1,0)"], "a step that is not 0"),
        ([f"{HEAT}=range(1,0)"], "no values"),
        ([f"{HEAT}=0,nan"], "a finite number"),
        ([f"{HEAT}=range(0,1e15,0.1)"], "limit of 1,000"),
        ([f"model_settings.{key}=range(1000)" for key in "abc"], "makes 1,000,000,000 conditions"),
        ([f"{HEAT}=0,1", "model_settings={temperature:2}"], f"{HEAT} is swept, and its condition or another"),
        ([f"{HEAT}=ranges(3)"], "not in Hydra's sweep grammar"),
        (["instructions=Don't!,Do"], "quotes that the shell leaves alone"),
        (["instructions=Stop, and look.,Go."], "a comma and a space"),
        (["rooms=1,2"], "rooms cannot be swept"),
        (["only.modules=Wires,Maze"], r"write only.modules=\[A,B\]"),
        (["model_setings.temperature=0,1"], "Did you mean 'model_settings'"),
        (["ablation=solo,text"], "Did you mean 'text-view'"),
        (["defuser.rules=a,b"], "unknown key 'rules'"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        swept(*arguments)


def test_a_condition_key_without_the_flag_says_to_add_it():
    assert "To sweep it, add -m" in cli("run", write_manifest(), f"{HEAT}=0,1").stderr


@pytest.mark.parametrize(
    "argument",
    [
        f"model_settings.extra_body.api_key={SECRET},other-{SECRET}",
        f"defuser.model_settings.extra_body={{auth_token:{SECRET}}},{{}}",
        f"model_settings.extra_headers.X-Lab={SECRET},b",
        f"model_settings.extra_body.api_key=int({SECRET}),(",
        f"model_settings.extra_body.api_key=int({SECRET})",
        f"instructions=Use sk-{SECRET},Go",
        f"serving.mock.env.HF_TOKEN={SECRET},b",
    ],
)
def test_a_swept_secret_is_refused_unseen(argument):
    result = cli("run", write_manifest(), "-m", argument)
    assert (result.exit_code, SECRET in result.output, Path("output").exists()) == (2, False, False)


def test_values_that_would_pay_for_one_setup_twice_are_refused(provider):
    write_player(provider, settings={"temperature": 1})
    with pytest.raises(InputError, match=r"directives\.brief affects no player"):
        plan_of(sweep={"directives.brief": [True, False], HEAT: [0, 1]})
    with pytest.raises(InputError, match=r"instructions: Go and Go~\w+ make the same setup"):
        plan_of(sweep={"instructions": ["Go", "Stop", "Go "]})
    notes = plan_of(sweep={HEAT: [0, 1]}, players=["mock", "reference"]).notes()
    (note,) = (note for note in notes if "affects no player" in note)
    assert note.startswith(f"For reference with reference in single-self-sync, {HEAT}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "name", "dropped", "sent"),
    [
        ("chat", "mock", "top_k", "top_p"),
        ("anthropic", "claude-sonnet-5-5", "temperature", "max_tokens"),
    ],
)
def test_a_setting_that_the_client_drops_is_not_swept_and_is_noted_in_conditions(
    provider, dialect, name, dropped, sent
):
    write_player(provider, model=client(dialect, provider) | {"model_name": name})
    with pytest.raises(InputError, match=f"{dropped} affects no player.* does not send it"):
        plan_of(sweep={f"model_settings.{dropped}": [0, 1]})
    settings = {"a": {dropped: 0}, "b": {dropped: 1}, "c": {sent: 1}}
    notes = plan_of(conditions={name: {"model_settings": each} for name, each in settings.items()}).notes()
    assert ["a and b differ only in settings" in note for note in notes] == [True]
    assert provider.everything == []


@pytest.mark.slow
@pytest.mark.usefixtures("without_ray")
def test_a_grid_is_played_widened_counted_forked_and_generated(provider):
    write_player(provider, capabilities=SMALL)
    manifest, provider.answer = write_manifest(reflections=False), cuts_wires_234()

    def heats(*arguments):
        provider.requests = []
        result = cli(*arguments)
        assert result.exit_code == 0, result.output
        return {(each.is_expert, each.body.get("temperature")) for each in provider.requests}, result.stdout

    stop, key = "model_settings.stop_sequences=[x]", f"defuser.{HEAT}"
    sent, shown = heats("arena", manifest, "-m", f"{key}=1,0", "-m", stop, "--json")
    assert sent == {(False, 1), (False, 0), (True, 0.6)}
    assert json.loads(shown)[0]["baseline"]["condition"].startswith("defuser.temperature=1,")
    wider = ("--multirun", stop, f"{key}=range(0,1.5,0.5)")
    assert cli("status", manifest, *wider).exit_code == 1
    assert heats("run", manifest, *wider)[0] == {(False, 0.5), (True, 0.6)}
    games = games_in().sort(key)
    assert games.select(key, "model_settings.stop_sequences").rows() == [(heat, '["x"]') for heat in (0, 0.5, 1)]
    assert heats("run", manifest, "-m", stop, f"{key}=1")[0] == set()
    assert heats("replay", "output/batch", games["game_id"][1], "--from-step", 2)[0] == {(False, 0.5)}
    assert cli("generate", manifest, *wider, "--output-dir", "specs").exit_code == 0
    assert heats("run", "specs", "--output", "output/batch")[0] == set()
    assert games_in().sort(key)[key].to_list() == [0, 0.5, 1]


def test_a_suite_that_only_empties_gets_a_note():
    suites = ["single-self-sync@1", "multi-self-sync@1", "multi-self-async@1"]
    notes = [*plan_of(players=["reference"], suites=suites, only={"seeds": [234]}).notes()]
    assert notes == [f"`only` leaves no mission of {name}, so that suite is not played." for name in suites[1:]]
