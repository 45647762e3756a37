"""Have `datasets` load each kind of export, and TRL's SFTTrainer take a step on it as it is."""

import math

from datasets import load_dataset
from transformers import AutoProcessor, AutoTokenizer
from trl import SFTConfig, SFTTrainer

import gptnt_ray
from mocks.projects import cli, freeze_suite, stored_run
from scripts.check_trainers import TEXT_MODEL

VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
EXPORTS = {
    "text.jsonl": ["--text-view"],
    "text-trl.parquet": ["--text-view", "--form", "trl"],
    "pictures-conversations.parquet": ["--conversations"],
    "pictures-trl.parquet": ["--form", "trl"],
}


def train_on(name):
    dataset = load_dataset("json" if name.endswith(".jsonl") else "parquet", data_files=name, cache_dir="cache")[
        "train"
    ]
    has_pictures = name.startswith("pictures")
    if has_pictures:  # as published it cuts every picture into tiles, at ten times the tokens
        processor = AutoProcessor.from_pretrained(VISION_MODEL, do_image_splitting=False, size={"longest_edge": 512})
    else:
        processor = AutoTokenizer.from_pretrained(TEXT_MODEL)
    on_cpu = {"use_cpu": True, "bf16": False, "activation_checkpointing": False, "per_device_train_batch_size": 1}
    # The default max_length would cut every example off before its reply.
    config = SFTConfig("sft", max_length=None, max_steps=1, save_strategy="no", report_to="none", **on_cpu)
    model = VISION_MODEL if has_pictures else TEXT_MODEL
    trainer = SFTTrainer(model, config, train_dataset=dataset.select([len(dataset) - 1]), processing_class=processor)

    batch, reply = next(iter(trainer.get_train_dataloader())), dataset[-1].get("completion") or dataset[-1]["messages"]
    reply = reply[-1]["content"][0]["text"] if has_pictures else reply[-1]["content"]
    labels = batch["labels"][batch["labels"] != -100]
    assert reply in processor.decode(labels)
    assert processor.decode(labels).strip().startswith(reply) == ("conversations" not in name)
    assert ("pixel_values" in batch) == has_pictures

    before = (weight := trainer.model.get_input_embeddings().weight).clone()
    loss = trainer.train().training_loss
    assert 0 < loss < math.inf
    assert not weight.equal(before)
    print(f"SFT, {name}: {len(dataset)} rows. Loss {loss:.2f} on {len(labels)} of {batch['labels'].numel()} tokens.")


def check():
    freeze_suite(gptnt_ray.training_missions(1, "Wires"))
    stored_run("run", suites=["mine"], players=["reference"], only={})
    for name, options in EXPORTS.items():
        result = cli("export", "run", "--role", "defuser", "--as", "qwen3-8-27b", "--output", name, *options)
        assert result.exit_code == 0, result.output
        train_on(name)
