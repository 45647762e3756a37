"""Take two steps with the GRPO example, and look at which tokens its loss reaches and whether the weights change."""

from examples.training.grpo import make_trainer, parser
from scripts.check_trainers import TEXT_MODEL

OPTIONS = "--missions 2 --modules Wires --steps 2 --group 4 --max-tokens 64"


def check():
    trainer = make_trainer(parser.parse_args([TEXT_MODEL, *OPTIONS.split()]))
    model, tokenizer = trainer.model, trainer.processing_class
    requests = [
        tokenizer.apply_chat_template(each, add_generation_prompt=True) for each in trainer.train_dataset["prompt"]
    ]
    weight = model.model.layers[-1].mlp.down_proj.weight
    before, gradients, counts = weight.clone(), [], []
    compute_loss, batches = trainer.compute_loss, []

    def watch_output(module, inputs, hidden):
        if hidden.requires_grad:
            hidden.register_hook(gradients.append)

    def watch_loss(model, batch, **options):
        batches.append(batch)
        return compute_loss(model, batch, **options)

    # Training only the last layer saves most of the backward pass.
    model.requires_grad_(False)
    model.model.layers[-1].requires_grad_()
    trainer.args.activation_checkpointing = False
    model.model.norm.register_forward_hook(watch_output)
    trainer.compute_loss = watch_loss
    trainer.train()
    for batch, gradient in zip(batches, gradients, strict=True):
        for row, prompt in enumerate(batch["prompt_ids"].tolist()):
            assert prompt in [request["input_ids"] for request in requests]
            reply = batch["completion_ids"][row][batch["completion_mask"][row].bool()].tolist()
            assert tokenizer.eos_token_id not in reply[:-1]
            # The output at one place gives the token at the next.
            reached = (gradient[row].abs().sum(-1).nonzero().flatten() + 1).tolist()
            assert reached == [*range(len(prompt), len(prompt) + len(reply))] * bool(batch["advantages"][row])
            counts.append(len(reached))
            print(f"GRPO: advantage {batch['advantages'][row]:+.2f} for {tokenizer.decode(reply)!r}")
    assert any(counts), "no step had differing rewards"
    assert not weight.equal(before)
    print(f"GRPO: the loss reached {counts} tokens, all of them the replies' own, and the weights changed.")
