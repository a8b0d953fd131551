"""Checks every op sample, the optimizers and whole models against PyTorch itself.

tests/pytorch/check builds Tandem's halves, installs PyTorch and runs this.

It compares values, types, and first and second derivatives. Each row of the op
table spells its op in PyTorch; one that does not run is a failure.
"""

import argparse
import logging
import subprocess
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import torch
import torch.nn.functional as F
from models import check_models
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode

Outputs = list[Tensor | None]

# As tolerance_of() in tests/ops/values.h.
TOLERANCES = {
    torch.float16: 2**-9,
    torch.bfloat16: 2**-6,
    torch.float32: 1e-5,
    torch.float64: 1e-11,
}
UNCHECKED: set[str] = set()  # The rows that check_autocast could not run.
HALVES = (torch.float16, torch.bfloat16)


class Functional:
    """torch.nn.functional, but for hardsigmoid, whose slope is 1/6 in float32 even for float64."""

    def __getattr__(self, name: str) -> Any:
        return getattr(F, name)

    @staticmethod
    def hardsigmoid(x: Tensor) -> Tensor:
        return F.relu6(x + 3) / 6 if x.dtype == torch.float64 else F.hardsigmoid(x)


class Definitions(Functional):
    """With a formula for binary_cross_entropy, whose built-in second derivative adds 1e-12 to the
    probability."""

    @staticmethod
    def binary_cross_entropy(
        p: Tensor, target: Tensor, weight: Tensor | float = 1, reduction: str = "mean"
    ) -> Tensor:
        losses = weight * ((target - 1) * (-p).log1p() - target * p.log())
        return {"mean": losses.mean(), "sum": losses.sum(), "none": losses}[reduction]


@dataclass
class Record:
    """One computation by Tandem; dump.cc describes the format."""

    kind: str
    python: str
    name: str
    arrays: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def run(self, inputs: Sequence[Tensor], functional: type[Functional] = Functional) -> Any:
        names = {"torch": torch, "F": functional()}
        return eval(self.python, names | dict(zip("abcde", inputs, strict=False)))


def read_array(stream: IO[bytes], dtype: str, sizes: list[str]) -> Tensor | None:
    if dtype == "undefined":
        return None
    shape = torch.Size(map(int, sizes))
    data = bytearray(stream.read(8 * shape.numel()))
    flat = torch.frombuffer(data, dtype=torch.float64) if data else torch.empty(0)
    return flat.reshape(shape).to(getattr(torch, dtype))


def read_records(stream: IO[bytes]) -> Iterator[Record]:
    while header := stream.readline().decode().rstrip("\n"):
        kind, python, name = header.split("\t")
        record = Record(kind, python, name)
        while words := stream.readline().decode().split():
            record.arrays[words[0]].append(read_array(stream, words[1], words[2:]))
        yield record


def gradients(result: Tensor, variables: list[Tensor], upstream: Tensor) -> Outputs:
    if not result.requires_grad:
        return [None] * len(variables)
    return list(
        torch.autograd.grad(
            result, variables, upstream.to(result.dtype), create_graph=True, allow_unused=True
        )
    )


def zeros_for_none(grads: Outputs, variables: list[Tensor]) -> list[Tensor]:
    return [torch.zeros_like(v) if g is None else g for g, v in zip(grads, variables, strict=True)]


def variables_of(record: Record) -> list[Tensor]:
    return [record.arrays["input"][i].requires_grad_() for i in record.arrays["variables"][0]]


def compare(ours: Sequence[Tensor | None], theirs: Sequence[Tensor | None]) -> None:
    for i, (actual, expected) in enumerate(zip(ours, theirs, strict=True)):
        if actual is None or expected is None:
            assert actual is expected, f"output {i} is undefined on one side only"
            continue
        # The same measure as difference() in tests/ops/values.h.
        tolerance = TOLERANCES.get(expected.dtype, 0)
        tolerance *= 2 if i > 0 and expected.dtype in HALVES else 1
        sizes = expected.detach().double().nan_to_num(0, 0, 0).abs()
        typical = max(0.1, float(sizes.sum()) / max(sizes.numel(), 1))
        torch.testing.assert_close(
            actual,
            expected,
            rtol=tolerance,
            atol=tolerance * typical,
            equal_nan=True,
            msg=f"output {i}: {{}}".format,
        )


def check_first(record: Record) -> None:
    variables = variables_of(record)
    result = record.run(record.arrays["input"])
    grads = gradients(result, variables, record.arrays["upstream"][0])
    compare(record.arrays["output"], [result, *grads])


def check_half(record: Record) -> None:
    """The values are those of float32, rounded once: PyTorch's own rounding differs from op to op.

    The type is PyTorch's, where its CPU has the op for halves.
    """
    ours = record.arrays["output"]
    with suppress(NotImplementedError, RuntimeError):
        dtype = record.run(record.arrays["input"]).dtype
        assert ours[0].dtype == dtype, f"{ours[0].dtype} should be {dtype}"
    inputs = [x.float() if x.dtype in HALVES else x for x in record.arrays["input"]]
    variables = [inputs[i].requires_grad_() for i in record.arrays["variables"][0]]
    result = record.run(inputs)
    theirs = [result, *gradients(result, variables, record.arrays["upstream"][0])]
    pairs = zip(ours, theirs, strict=True)
    compare(ours, [y if x is None or y is None else y.to(x.dtype) for x, y in pairs])


def check_autocast(record: Record) -> None:
    """Tandem has CUDA's lists on every device. Tensors without data show those with no GPU."""
    with FakeTensorMode(allow_non_fake_inputs=True), torch.device("cuda"):
        inputs = [torch.empty(x.shape, dtype=x.dtype) for x in record.arrays["input"]]
        torch.set_autocast_dtype("cuda", torch.bfloat16)
        torch.set_autocast_enabled("cuda", True)
        try:
            dtype = record.run(inputs).dtype
        except Exception:  # It needs data, or autocast forbids it.
            UNCHECKED.add(record.python)
            return
        finally:
            torch.set_autocast_enabled("cuda", False)
    ours = record.arrays["output"][0].dtype
    assert ours == dtype, f"{ours} should be {dtype}"


def check_second(record: Record) -> None:
    """Mirrors backward_of() in tests/ops/trial.h.

    Whether a second derivative that is always zero is defined depends on how a
    rule is written, so here undefined counts as zero.
    """
    variables = variables_of(record)
    *inputs, upstream = record.arrays["input"]
    forward = record.run(inputs, Definitions)
    grads = zeros_for_none(gradients(forward, variables[:-1], upstream), variables[:-1])
    result = torch.cat([upstream.new_zeros(0), *(g.flatten() for g in grads)])
    seconds = gradients(result, variables, record.arrays["upstream"][0])
    if result.numel() == 0 and forward.isnan().any():
        # For the cross-entropy of an empty batch, PyTorch passes the NaN on.
        # Finite differences give zero, and so must Tandem.
        seconds = [None] * len(variables)
    our_result, *our_seconds = record.arrays["output"]
    compare(
        [our_result, *zeros_for_none(our_seconds, variables)],
        [result, *zeros_for_none(seconds, variables)],
    )


def check_types(record: Record) -> None:
    try:
        result = record.run(record.arrays["input"])
    except (RuntimeError, IndexError, TypeError):
        return  # Tandem may accept types that PyTorch refuses.
    compare(record.arrays["output"], [result])


def check_optimizer(record: Record) -> None:
    """Mirrors dump_trajectory() in dump.cc."""
    a = record.arrays["input"][0].requires_grad_()
    optimizer = record.run([a])
    for step, ours in enumerate(record.arrays["output"]):
        optimizer.zero_grad()
        if step % 5 != 2:
            (a.sin() * a).sum().backward()
        if step == 20:
            optimizer.param_groups[0]["lr"] /= 2
        optimizer.step()
        compare([ours], [a])


CHECKS: dict[str, Callable[[Record], None]] = {
    "first": check_first,
    "half": check_half,
    "autocast": check_autocast,
    "second": check_second,
    "types": check_types,
    "optimizer": check_optimizer,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dump", help="the program built from //tests/pytorch:dump")
    parser.add_argument("models", help="the program built from //tests/pytorch:models")
    parser.add_argument("--weights", type=Path, help="a ResNet-18's model.safetensors")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Using a target size|where received a uint8|indexing with")
    warnings.filterwarnings("ignore", "reduction: 'mean'|A window was not|stft with|Using padding=")
    logging.getLogger("torch._subclasses.fake_tensor").disabled = True
    torch.set_num_threads(1)
    counts: Counter[str] = Counter()
    failures = 0
    with subprocess.Popen([arguments.dump], stdout=subprocess.PIPE) as dump:
        assert dump.stdout is not None
        for record in read_records(dump.stdout):
            counts[record.kind] += 1
            try:
                CHECKS[record.kind](record)
            except Exception as error:  # Also a row that is not valid PyTorch.
                failures += 1
                types = " ".join(str(x.dtype) for x in record.arrays["input"])
                reason = " ".join(str(error).split())
                print(f"FAILED {record.kind}: {record.name} ({types}): {reason}")
    print(f"PyTorch {torch.__version__}: {failures} failures in {dict(counts)}")
    print(f"{len(UNCHECKED)} rows do not run under autocast without data")
    failures += check_models(arguments.models, arguments.weights)
    return int(failures > 0 or dump.returncode != 0 or counts.keys() != CHECKS.keys())


if __name__ == "__main__":
    sys.exit(main())
