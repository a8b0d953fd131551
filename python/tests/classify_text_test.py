"""The demo that fine-tunes a model from the hub. ONNX Runtime runs what it exports."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

DEMO = Path(__file__).parents[2] / "demos/classify_text.py"
THINGS = ["film", "meal", "room", "book", "café", "song", "trip", "show"]
VERDICTS = {"good": ["great", "lovely", "superb"], "bad": ["awful", "dull", "horrid"]}

# Compares the saved model with the exported one, and has the latter classify two new texts.
SERVE = """
import json, sys, onnxruntime, torch, transformers
folder = sys.argv[1]
model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
session = onnxruntime.InferenceSession(folder + "/model.onnx")
serve = lambda batch: session.run(["logits"], {k: x.numpy() for k, x in batch.items()})[0]
errors = []
for size, length in zip(range(1, 9), [300, 1, 2, 3, 17, 64, 129, 77]):
    batch = {
        "input_ids": torch.randint(1000, 20000, (size, length)),
        "token_type_ids": torch.randint(2, (size, length)),
        "attention_mask": (torch.arange(length) < torch.randint(1, length + 1, (size, 1))).long(),
    }
    errors.append(float(abs(serve(batch) - model(**batch).logits.detach().numpy()).max()))
texts = tokenizer(["What a wonderful day", "It is terrible"], padding=True, return_tensors="pt")
print(json.dumps([errors, [model.config.id2label[i] for i in serve(texts).argmax(1)]]))
"""


def launch(*arguments):
    command = [sys.executable, "-m", "tandem", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_learns_from_a_spreadsheets_file_and_serves_any_length(tmp_path):
    rows = ["Label, Text"]
    for thing, (label, words) in itertools.product(THINGS, VERDICTS.items()):
        rows += [f'{label} ,"The ""{thing}"",\nall in all, was {word}"' for word in words]
    file, out = tmp_path / "reviews.csv", tmp_path / "out"
    file.write_text("\n".join([*rows, "", ",", ""]), encoding="utf-8-sig", newline="\r\n")
    run = launch(DEMO, file, out, "--batch=4")
    assert run.returncode == 0, run.stderr
    assert "{'good': 24, 'bad': 24}" in run.stdout and "Right on 4 of 4" in run.stdout

    run = launch("-c", SERVE, out)
    assert run.returncode == 0, run.stderr
    errors, labels = json.loads(run.stdout)
    assert np.max(errors) < 1e-4 and labels == ["good", "bad"]
    assert "is not empty" in launch(DEMO, file, out).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text;label\na;b\n", "0 of its columns ['text;label'] are called 'text'"),
        (b"text,label\nfine,a\nwell, no,b\n", "line 3 has 3 cells, not 2"),
        (b"text,label\nfine,a\nwell,\n", "line 3 lacks a text or a label"),
        (b'text,label\n"fine,a\nwell,b\n', "unexpected end of data"),
        (b"text,label\nfine,a\n", "two labels or more, and has ['a']"),
        ("text,label\ncafé,a\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    (file := tmp_path / "bad.csv").write_bytes(content)
    run = launch(DEMO, file, tmp_path / "out")
    assert run.returncode == 1 and message in run.stderr and "Traceback" not in run.stderr
