"""Fine-tune a small model on exported games, on the CPU: `python sft.py GAMES.jsonl FOLDER`.

It needs `trl`, and a file from `gptnt-ray export --conversations`. If it is stopped, the same command goes on.
"""

import sys

from datasets import load_dataset
from transformers import AutoModelForCausalLM
from transformers.trainer_utils import get_last_checkpoint
from trl import SFTConfig, SFTTrainer

games, folder = sys.argv[1:]

model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
# With no gradient for the embeddings and the first 12 of the 30 layers, more games fit into the time.
model.model.embed_tokens.requires_grad_(False)
model.model.layers[:12].requires_grad_(False)

config = SFTConfig(
    output_dir=folder,
    assistant_only_loss=True,
    max_length=None,  # the default would cut off most games
    num_train_epochs=1,
    per_device_train_batch_size=1,
    learning_rate=4e-4,
    warmup_steps=10,
    use_cpu=True,
    bf16=False,
    activation_checkpointing=False,
    save_steps=40,
    save_total_limit=1,
)
trainer = SFTTrainer(model, config, train_dataset=load_dataset("json", data_files=games, split="train"))
trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))
trainer.save_model()
