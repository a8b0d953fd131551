"""Compares what models.py sees on PyTorch and on Tandem. tests/pytorch/check runs this.

check.py [MODEL...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

SCRIPT = Path(__file__).with_name("models.py")
MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "google/vit-base-patch16-224",
]
MODES = {"eager": [], "compiled": ["--compile"], "checkpointed": ["--checkpointing"]}
# As shares of the largest value. Five steps of Adam magnify the rounding of small gradients.
LIMITS = {"logits": 1e-4, "losses": 1e-3, "opened": 1e-4}


def run(name: str, folder: Path, launcher: list[str], *flags: str) -> dict[str, Any]:
    subprocess.run([sys.executable, *launcher, SCRIPT, name, folder, *flags], check=True)
    return dict(np.load(folder / "seen.npz"))


def error_of(actual: Any, expected: Any) -> float:
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def check(name: str, scratch: Path) -> bool:
    truth, is_right = run(name, scratch / "theirs", []), True
    for mode, flags in MODES.items():
        ours = run(name, folder := scratch / "ours", ["-m", "tandem"], *flags)
        errors = {key: error_of(ours[key], truth[key]) for key in ("logits", "losses")}
        if mode == "compiled":
            run(name, folder, [], "--open")
            errors["opened"] = error_of(np.load(folder / "opened.npy"), ours["tuned"])
        texts = {
            key: np.array_equal(ours[key], truth[key]) for key in {"greedy", "beams"} & {*truth}
        }
        is_right &= all(texts.values()) and all(errors[key] <= LIMITS[key] for key in errors)
        notes = [f"{key} {error:.1e}" for key, error in errors.items()]
        notes += [f"{key} {'same' if same else 'DIFFERENT'}" for key, same in sorted(texts.items())]
        print(f"{name}, {mode}:", ", ".join(notes), flush=True)

    # In bfloat16 the two round in other places, so each is measured against float32.
    halves = (run(name, scratch / "half", x, "--dtype=bfloat16") for x in (["-m", "tandem"], []))
    ours_off, theirs_off = (error_of(seen["logits"], truth["logits"]) for seen in halves)
    print(f"{name}, bfloat16: logits {ours_off:.1e}, and PyTorch's {theirs_off:.1e}", flush=True)
    return is_right and ours_off <= 2 * theirs_off


def main() -> None:
    failed = []
    for name in sys.argv[1:] or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            failed += [] if check(name, Path(scratch)) else [name]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
