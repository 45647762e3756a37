import os
from pathlib import Path

import pytest

from mocks.projects import plan_of, write, write_player


@pytest.mark.parametrize(("model", "file"), [("tuned", "tuned/model.safetensors"), ("tuned.gguf", "tuned.gguf")])
def test_weights_that_are_trained_again_into_one_path_are_another_player(model, file, provider):
    def ids_with(weights):
        write(file, "").write_bytes(weights)
        os.utime(file, ns=(0, next(times)))
        return plan_of(serving={"mock": str(Path(model).absolute())}).games.keys()

    write_player(provider)
    times, start = iter(range(10)), bytes(3_000_000)
    first, retrained = ids_with(start + b"a" * 50_000), ids_with(start + b"b" * 50_000)
    write("tuned/README.md", "Notes are no weights.")
    assert first != retrained
    assert first == ids_with(start + b"a" * 50_000)


@pytest.mark.parametrize("name", ["chat_template.jinja", "generation_config.json", "tokenizer.json"])
def test_a_changed_template_or_setting_beside_the_weights_is_another_player(name, provider):
    def ids_with(text):
        write(f"tuned/{name}", text)
        return plan_of(serving={"mock": "./tuned"}).games.keys()

    write_player(provider)
    write("tuned/model.safetensors", "Weights.")
    assert ids_with("one") != ids_with("another")


@pytest.mark.parametrize(("model", "is_noted"), [("/on/the/nodes", True), ("org/model", False), ("./here", False)])
def test_weights_that_are_known_only_by_their_path_are_pointed_out(model, is_noted, provider):
    write_player(provider)
    write("here/model.safetensors", "Weights.")
    assert ("known only by that path" in " ".join(plan_of(serving={"mock": model}).notes())) == is_noted
