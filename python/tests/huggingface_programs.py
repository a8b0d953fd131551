"""Programs of Hugging Face's libraries, for huggingface_test.py. They run on PyTorch too.

    huggingface_programs.py NAME FOLDER

Each prints what it saw, as JSON on the last line.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers

MODEL = "distilbert/distilgpt2"
TEXTS = ["The quick brown fox jumps over the lazy dog.", "Paris is the capital of", "One, two"]


def load(**options: Any) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    return transformers.AutoModelForCausalLM.from_pretrained(MODEL, **options), tokenizer


def continued(model: Any, tokenizer: Any) -> Any:
    prompts = tokenizer(TEXTS[1:], padding=True, return_tensors="pt")
    tokens = model.eval().generate(**prompts, max_new_tokens=8, do_sample=False)
    return tokenizer.batch_decode(tokens, skip_special_tokens=True)


def train_and_generate(folder: Path) -> Any:
    seen = {}
    for mode, wrap in (("eager", lambda f: f), ("compiled", torch.compile)):
        model, tokenizer = load()  # In evaluation mode, so without dropout.
        before, batch = continued(model, tokenizer), tokenizer(TEXTS[:1], return_tensors="pt")
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

        def step(model: Any, optimizer: Any, tokens: Any) -> Any:
            optimizer.zero_grad()
            loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            return loss

        run = wrap(step)
        losses = [run(model, optimizer, batch["input_ids"]).item() for _ in range(5)]
        seen[mode] = {"before": before, "losses": losses, "after": continued(model, tokenizer)}
    stats = getattr(run, "stats", None)  # PyTorch has none.
    return seen | {"stats": stats and stats()._asdict()}


def loss_of(model: Any, tokenizer: Any) -> Any:
    tokens = tokenizer(TEXTS[0], return_tensors="pt")["input_ids"]
    return model.eval()(tokens, labels=tokens).loss.item()


def lora_with_trainer(folder: Path) -> Any:
    def train(checkpoint: Path | None) -> tuple[Any, Any]:
        model, tokenizer = load(attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0)
        config = peft.LoraConfig(task_type="CAUSAL_LM", fan_in_fan_out=True)
        model, rng = peft.get_peft_model(model, config), np.random.default_rng(0)
        for name, x in model.named_parameters():
            if "lora_A" in name:  # The two libraries draw other random numbers.
                x.data.copy_(torch.from_numpy(rng.normal(0, 0.02, x.shape)))
        settings = transformers.TrainingArguments(
            str(folder),
            max_steps=4,
            save_steps=2,
            logging_steps=1,
            learning_rate=1e-2,
            per_device_train_batch_size=1,
            train_sampling_strategy="sequential",
            gradient_checkpointing=True,
            use_cpu=True,
        )
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
        trainer = transformers.Trainer(model, settings, collator, list(map(tokenizer, TEXTS)))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        return losses, loss_of(model, tokenizer)

    losses, tuned = train(None)
    resumed, _ = train(folder / "checkpoint-2")
    model, tokenizer = load()
    opened = peft.PeftModel.from_pretrained(model, folder / "checkpoint-4").merge_and_unload()
    return {
        "losses": losses,
        "resumed": resumed,
        "tuned": tuned,
        "opened": loss_of(opened, tokenizer),
    }


def half_weights(folder: Path) -> Any:
    model, _ = load(dtype=torch.bfloat16)
    model.save_pretrained(folder)
    opened = transformers.AutoModelForCausalLM.from_pretrained(folder)
    return {
        "dtype": str(opened.dtype),
        "tied": opened.lm_head.weight is opened.transformer.wte.weight,
        "same": all(map(torch.equal, model.parameters(), opened.parameters())),
        "megabytes": (folder / "model.safetensors").stat().st_size // 10**6,
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
