"""Times a program of Hugging Face's libraries, on whatever `torch` is.

    huggingface.py trainer | lora | decode  [DTYPE]

It prints the milliseconds of a step or a token, and the process's peak memory in MB.
"""

import contextlib
import random
import resource
import sys
import tempfile
import time
from typing import Any

import peft
import torch
import transformers

MINILM, SMOLLM2 = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"


class Clock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        self.times.append(time.perf_counter())


def train(model: Any, collator: Any, batch: int, steps: int, **labels: int) -> float:
    """On texts of 16 to 128 tokens, padded to each batch's longest. The first step is left out."""
    rng, clock = random.Random(0), Clock()
    texts = [rng.choices(range(1000, 20000), k=rng.randint(16, 128)) for _ in range(batch * steps)]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=batch,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            save_strategy="no",
            disable_tqdm=True,
        )
        examples = [{"input_ids": text, **labels} for text in texts]
        transformers.Trainer(model, arguments, collator, examples, callbacks=[clock]).train()
    return (clock.times[-1] - clock.times[0]) / (steps - 1)


def seconds(program: str, dtype: str) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        MINILM if program == "trainer" else SMOLLM2
    )
    if program == "trainer":
        model = transformers.AutoModelForSequenceClassification.from_pretrained(MINILM, dtype=dtype)
        return train(model, transformers.DataCollatorWithPadding(tokenizer), 16, 16, labels=1)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=dtype)
    if program == "lora":
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM"))
        return train(
            model, transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False), 4, 8
        )
    prompt, tokens = tokenizer("Once upon a time, in a land far away,", return_tensors="pt"), 128
    model.generate(**prompt, max_new_tokens=2)
    start = time.perf_counter()
    model.generate(**prompt, min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False)
    return (time.perf_counter() - start) / tokens


if __name__ == "__main__":
    torch.manual_seed(0)
    taken = seconds(sys.argv[1], (sys.argv[2:] or ["float32"])[0])
    print(taken * 1e3, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
