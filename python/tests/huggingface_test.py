"""The real transformers and peft, on models from the hub. The values are PyTorch 2.14.1's."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("huggingface_programs.py")


def launch(*arguments):
    command = [sys.executable, "-m", "tandem", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def seen_by(program, folder):
    run = launch(PROGRAMS, program, folder)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


def test_a_model_trains_and_generates_eagerly_and_compiled(tmp_path):
    seen = seen_by("train_and_generate", tmp_path)
    paris = "Paris is the capital of the United States.\n\n\n\n"
    for mode in ("eager", "compiled"):
        assert seen[mode] == {
            "before": [paris, "One, two years ago, I was in the middle"],
            "losses": pytest.approx([6.345451, 4.305696, 3.158602, 2.524552, 2.192988], rel=1e-4),
            "after": [paris, "One, two years ago.\n\n\n\n\n"],
        }
    assert 0 < seen["stats"]["kernel_launches"] < seen["stats"]["recorded_ops"]


def test_trainer_tunes_lora_with_checkpointing_and_resumes(tmp_path):
    seen = seen_by("lora_with_trainer", tmp_path)
    assert seen["losses"] == pytest.approx([5.710906, 2.918226, 3.721130, 4.744885], rel=1e-3)
    assert seen["resumed"] == seen["losses"]
    assert seen["tuned"] == pytest.approx(4.880441, rel=1e-3)
    assert seen["opened"] == pytest.approx(seen["tuned"], rel=1e-5)


def test_bfloat16_weights_are_saved_once_and_open_tied(tmp_path):
    seen = seen_by("half_weights", tmp_path)
    assert seen == {"dtype": "torch.bfloat16", "tied": True, "same": True, "megabytes": 163}


@pytest.mark.parametrize(
    "call",
    [
        "torch.fft.fft(torch.ones(2))",
        "type('Mine', (torch.nn.ConvTranspose3d,), {})(1, 1, 1)",
        "torch.library.custom_op('a::fft', lambda: 0)()",
    ],
)
def test_a_placeholder_raises_when_it_is_called(call):
    last = launch("-c", f"import safetensors, torch; {call}").stderr.splitlines()[-1]
    assert last.startswith("NotImplementedError") and ("fft" in last or "ConvTranspose3d" in last)


def test_their_checks_raise_their_own_errors():
    code = """
import torch
from transformers.utils import torch_compilable_check as check
check(True, "fine"), check(torch.ones(2) > 0, "fine")
check(torch.arange(2) > 0, "one is zero")
"""
    assert launch("-c", code).stderr.splitlines()[-1] == "ValueError: one is zero"


def test_other_programs_see_no_placeholders():
    assert "AttributeError" in launch("-c", "import torch; torch.svd_lowrank").stderr
