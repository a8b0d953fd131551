"""Fine-tunes a pretrained model on a CSV file of texts and labels, and exports it.

    pip install transformers && pip install --no-deps accelerate psutil
    python -m tandem demos/classify_text.py reviews.csv out

The file is UTF-8, and its first row names the columns. `out` gets the model and its tokenizer, for
`from_pretrained`, and model.onnx, which takes any batch of any length that the model does.
"""

import argparse
import csv
import random
import sys
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers

Example = tuple[str, str]  # A text and its label.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("csv", type=Path)
    parser.add_argument("out", type=Path, help="a new or empty folder")
    parser.add_argument(
        "--model", default="sentence-transformers/all-MiniLM-L6-v2", help="or a folder"
    )
    parser.add_argument("--text-column", default="text")
    parser.add_argument("--label-column", default="label")
    parser.add_argument("--delimiter", default=",", choices=list(",;|\t"), metavar="CHARACTER")
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--lr", type=float, default=1e-4)
    parser.add_argument("--max-length", type=int, default=256, help="tokens kept of each text")
    args = parser.parse_args()
    for name in ("epochs", "batch", "lr", "max_length"):
        if not 0 < vars(args)[name] < float("inf"):
            parser.error(f"--{name.replace('_', '-')} is {vars(args)[name]}, and must be positive")
    return args


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def find_column(header: list[str], name: str) -> int:
    found = [i for i, cell in enumerate(header) if cell.casefold() == tidy(name).casefold()]
    if len(found) != 1:
        raise ValueError(
            f"{len(found)} of its columns {header} are called {name!r}; "
            "see --text-column, --label-column and --delimiter"
        )
    return found[0]


def read_examples(args: argparse.Namespace) -> list[Example]:
    csv.field_size_limit(sys.maxsize)
    with args.csv.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=args.delimiter, skipinitialspace=True, strict=True)
        rows = filter(any, ([tidy(cell) for cell in row] for row in reader))
        header, examples = next(rows, []), []
        text, label = (find_column(header, x) for x in (args.text_column, args.label_column))
        for row in rows:
            if len(row) != len(header):
                raise ValueError(f"line {reader.line_num} has {len(row)} cells, not {len(header)}")
            if not (row[text] and row[label]):
                raise ValueError(f"line {reader.line_num} lacks a text or a label")
            examples.append((row[text], row[label]))
    if len(labels := {label for _, label in examples}) < 2:
        raise ValueError(f"it needs two labels or more, and has {sorted(labels)}")
    return examples


def split(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Holds out a tenth of the texts. One that is repeated stays on one side."""
    texts = sorted({text for text, _ in examples})
    held_out = set(random.Random(0).sample(texts, len(texts) // 10))
    return [x for x in examples if x[0] not in held_out], [x for x in examples if x[0] in held_out]


def fine_tune(examples: list[Example], args: argparse.Namespace) -> tuple[Any, Any]:
    counts = Counter(label for _, label in examples)
    print("Labels:", dict(counts))
    numbers = {label: i for i, label in enumerate(sorted(counts))}
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.model_max_length = min(tokenizer.model_max_length, args.max_length)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        args.model,
        dtype=torch.float32,
        id2label=dict(enumerate(numbers)),
        label2id=numbers,
        pad_token_id=tokenizer.pad_token_id,
        ignore_mismatched_sizes=True,  # A classifier of other labels gets a new head.
    )
    training, held_out = (
        [{**tokenizer(text, truncation=True), "label": numbers[label]} for text, label in part]
        for part in split(examples)
    )
    with tempfile.TemporaryDirectory() as scratch:
        settings = transformers.TrainingArguments(
            scratch,
            num_train_epochs=args.epochs,
            per_device_train_batch_size=args.batch,
            learning_rate=args.lr,
            logging_strategy="epoch",
            save_strategy="no",
            dataloader_pin_memory=torch.cuda.is_available(),
        )
        trainer = transformers.Trainer(
            model, settings, train_dataset=training, processing_class=tokenizer
        )
        trainer.train()
        if held_out:
            found = trainer.predict(held_out)
            logits = found.predictions  # An encoder-decoder gives more after them.
            logits = logits[0] if isinstance(logits, tuple) else logits
            right = (logits.argmax(1) == found.label_ids).sum()
            print(f"Right on {right} of {len(held_out)} held-out texts")
    return model.cpu(), tokenizer


def export(model: Any, tokenizer: Any, path: Path) -> None:
    batch = dict(tokenizer(["A text.", "A longer text, too."], padding=True, return_tensors="pt"))
    torch.onnx.export(
        model,
        (),
        path,
        kwargs=batch,
        output_names=["logits"],
        dynamic_shapes={name: {0: "batch", 1: "length"} for name in batch},
    )


def main() -> None:
    args = parse_arguments()
    try:
        examples = read_examples(args)
        args.out.mkdir(parents=True, exist_ok=True)
    except UnicodeDecodeError as error:
        sys.exit(f"{args.csv}: save it as UTF-8; {error}")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{args.csv}: {error}")
    if any(args.out.iterdir()):
        sys.exit(f"{args.out} is not empty")
    model, tokenizer = fine_tune(examples, args)
    model.save_pretrained(args.out)
    tokenizer.save_pretrained(args.out)
    print(f"Saved in {args.out}")
    try:
        export(model, tokenizer, args.out / "model.onnx")
    except RuntimeError as error:
        sys.exit(f"There is no model.onnx: {error}")


if __name__ == "__main__":
    main()
