"""Fine-tunes a pretrained model on whatever `torch` is, and notes what it sees.

models.py NAME FOLDER [--compile] [--dtype=bfloat16] [--checkpointing]   writes FOLDER
models.py NAME FOLDER --open   notes the logits of the model that was saved in FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers
from PIL import Image

TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "Paris is the capital of",
    "translate English to German: The house is wonderful, and the garden is small.",
]
CLASSES = {
    "text": transformers.AutoModelForSequenceClassification,
    "causal": transformers.AutoModelForCausalLM,
    "seq2seq": transformers.AutoModelForSeq2SeqLM,
    "image": transformers.AutoModelForImageClassification,
}


def kind_of(name: str) -> str:
    config = transformers.AutoConfig.from_pretrained(name)
    if config.is_encoder_decoder or hasattr(config, "num_channels"):
        return "seq2seq" if config.is_encoder_decoder else "image"
    return "causal" if config.model_type in ("gpt2", "llama") else "text"


def batch_for(name: str, kind: str) -> dict[str, Any]:
    if kind == "image":
        pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), np.uint8)
        pictures = [Image.fromarray(each).resize((320, 240)) for each in pixels]
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        return {**processor(pictures, return_tensors="pt"), "labels": torch.tensor([0, 1])}
    side = "left" if kind == "causal" else "right"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side=side)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batch = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    return batch | {"labels": torch.tensor([0, 1, 1]) if kind == "text" else labels}


def load(name: str, kind: str, dtype: Any) -> Any:
    """The two libraries draw other random numbers, so new weights come from NumPy."""
    model, info = CLASSES[kind].from_pretrained(name, dtype=dtype, output_loading_info=True)
    if model.config.model_type == "llama":
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM"))
    rng = np.random.default_rng(0)
    for key, x in model.named_parameters():
        if key in info["missing_keys"] or "lora_A" in key:
            x.data.copy_(torch.from_numpy(rng.normal(0, 0.02, x.shape)))
    return model


def without_dropout(model: Any) -> Any:
    """In training mode, which gradient checkpointing needs."""
    for module in model.train().modules():
        for key in ("p", "dropout", "attention_dropout", "dropout_prob", "dropout_rate"):
            if isinstance(getattr(module, key, None), float):
                setattr(module, key, 0.0)
    return model


@torch.no_grad()
def logits_of(model: Any, batch: dict[str, Any]) -> Any:
    logits = model(**batch).logits.float()
    return (logits[batch["attention_mask"] == 1] if logits.dim() == 3 else logits).numpy()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dtype", default="float32")
    for flag in ("--compile", "--checkpointing", "--open"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    kind, dtype = kind_of(args.name), getattr(torch, args.dtype)
    batch = batch_for(args.name, kind)
    if args.open:
        has_adapter = (args.folder / "adapter_config.json").exists()
        loader = peft.AutoPeftModelForCausalLM if has_adapter else CLASSES[kind]
        saved = loader.from_pretrained(args.folder, dtype=dtype)
        np.save(args.folder / "opened.npy", logits_of(saved, batch))
        return

    wrap = torch.compile if args.compile else lambda f: f
    model = load(args.name, kind, dtype).eval()
    seen = {"logits": logits_of(wrap(model), batch)}
    if kind in ("causal", "seq2seq"):
        prompts = {key: batch[key] for key in ("input_ids", "attention_mask")}
        for key, beams in (("greedy", 1), ("beams", 3)):
            options = {"max_new_tokens": 20, "do_sample": False, "num_beams": beams}
            seen[key] = wrap(model.generate)(**prompts, **options).numpy()

    if args.checkpointing:
        model.gradient_checkpointing_enable()
    trained = [x for x in without_dropout(model).parameters() if x.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-3 if hasattr(model, "peft_config") else 2e-5)

    @wrap
    def step() -> Any:
        optimizer.zero_grad()
        loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        return loss.detach()

    seen["losses"] = np.array([step().item() for _ in range(5)])
    seen["tuned"] = logits_of(model.eval(), batch)
    model.save_pretrained(args.folder)
    np.savez(args.folder / "seen.npz", **seen)


if __name__ == "__main__":
    main()
