"""Runs PyTorch's own samples and error inputs, from its op_db, on PyTorch and on Tandem.

It takes every entry whose op the Python package has, and compares shapes, types, values and first
gradients. Of a random result or an empty one it compares only the shape and type.
"""

import argparse
import importlib
import sys
import types
import unittest
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import mirror
import torch
from adjustments import ALLOWED, REFERENCES, adjusted
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

# PyTorch's package leaves out expecttest, from which its tests only take a base class.
sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
database = importlib.import_module("torch.testing._internal.common_methods_invocations")

# Its wrapper restores the RNG, whose moving is what shows that a result is random.
database.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
ENTRIES = {entry.full_name: entry for entry in database.op_db}

NAMES = "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool"
DTYPES = {name: getattr(torch, name) for name in NAMES.split()}
LEAST_RIGHT = 0.95  # Of the samples that PyTorch computes. Tandem must refuse the rest.

RIGHT, REFUSED = "right", "refused"
BOTH_RAISE = "refused by both"
LENIENT = "accepted, as the contract says"
# PyTorch lacks the op for this type, and Tandem gives what PyTorch does for a wider one.
EXTENDED = "right in a type that PyTorch lacks"
TOO_LARGE = "large and run in float32 only"
FAILURES = WRONG, ACCEPTED = "wrong", "wrongly accepted"

TOLERANCES = {
    torch.float16: 2**-9,
    torch.bfloat16: 2**-6,
    torch.float32: 1e-5,
    torch.float64: 1e-10,
}
WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.float32: torch.float64}
HALVES = (torch.float16, torch.bfloat16)

# Asked for samples that require grad, these would ask it of integers too.
MIXED_TYPES = ("addcmul", "addcdiv", "clamp", "where")
LARGE = 100_000  # Cases of more elements take most of the time, so only float32 runs them.


@dataclass
class Case:
    args: list[Any]
    kwargs: dict[str, Any]

    def converted(self, dtypes: dict[torch.dtype, torch.dtype]) -> "Case":
        def convert(x: Any) -> Any:
            if isinstance(x, Tensor):
                return x.detach().to(dtypes.get(x.dtype, x.dtype)).requires_grad_(x.requires_grad)
            return dtypes.get(x, x) if isinstance(x, torch.dtype) else x

        return Case(*tree_map(convert, (self.args, self.kwargs)))

    def __str__(self) -> str:
        def brief(x: Tensor) -> str:
            return f"{str(x.dtype)[6:]}{list(x.shape)}"

        return " ".join(map(str, tree_map_only(Tensor, brief, (self.args, self.kwargs))))


@dataclass
class Result:
    """PyTorch's answer. `error` is from the forward pass if there are no outputs."""

    outputs: list[Tensor] | None = None
    upstream: list[Tensor | None] = field(default_factory=list)
    gradients: list[Tensor | None] = field(default_factory=list)
    error: Exception | None = None
    is_random: bool = False


def upstream_for(output: Tensor) -> Tensor | None:
    """Multiples of 1/8, which every type holds, and never 0."""
    if output is None or not output.requires_grad:
        return None
    steps = torch.arange(output.numel()).view(output.shape) * 7 % 16
    return ((steps * 2 - 15) / 8).to(output.dtype)


def differences(ours: Tensor, theirs: Tensor, units: int, floor: float) -> Tensor:
    """Marks each element that is off by more than `units` tolerances of itself, plus `floor`."""
    theirs = theirs.detach().to(ours.dtype)
    if not ours.is_floating_point():
        return ours != theirs
    tolerance = TOLERANCES[ours.dtype] * units
    return ~torch.isclose(ours.detach().double(), theirs.double(), tolerance, floor, equal_nan=True)


def sizes(x: Tensor) -> Tensor:
    return x.detach().double().nan_to_num(0, 0, 0).abs()


def mismatch(
    ours: Tensor, theirs: Tensor, wider: Callable[[], Tensor | None], units: int, has_sums: bool
) -> str | None:
    """Says where the values differ. Each library rounds at other places, so an element may instead
    be near what PyTorch gives in a wider type. Sums cancel, so they are also measured against a
    typical element, and may be twice as far from the wider result as PyTorch's own are."""
    if ours.numel() == 0:
        return None
    typical = max(0.1, sizes(theirs).mean().item()) if has_sums else 0.1
    floor = TOLERANCES.get(ours.dtype, 0) * units * typical
    differs = differences(ours, theirs, units, floor)
    if differs.any() and ours.dtype in WIDER and (exact := wider()) is not None:
        floor += 2 * sizes(theirs - exact).max().item() if has_sums else 0
        differs &= differences(ours, exact, units, floor)
    if not differs.any():
        return None
    place = differs.nonzero()[0].tolist()
    return f"has {ours[*place].item()} at {place}, not {theirs[*place].item()}"


def kind_of(x: Tensor | None) -> str:
    return "undefined" if x is None else f"{x.dtype} {list(x.shape)} grad={x.requires_grad}"


class Row:
    def __init__(self, name: str) -> None:
        self.name = name
        self.in_place = name not in ENTRIES
        self.entry = ENTRIES[name.removesuffix("_") if self.in_place else name]
        self.op = self.entry.inplace_variant if self.in_place else self.entry.op
        self.op = REFERENCES.get(name, self.op)
        self.ours = mirror.op_of(self.entry)
        if self.in_place:
            self.ours = self.op and mirror.find(mirror.tandem.Tensor, self.entry.name + "_")
        self.is_pointwise = isinstance(
            self.entry, database.UnaryUfuncInfo | database.BinaryUfuncInfo
        )

    def samples(self, dtype: torch.dtype) -> Iterator[Any]:
        """The reference inputs add infinities, NaN, odd layouts and mixed types to the samples."""
        requires_grad = dtype.is_floating_point and self.entry.name not in MIXED_TYPES
        sources = [self.entry.reference_inputs]
        if self.entry.reference_inputs_func is not None and not self.is_pointwise:
            sources.append(self.entry.sample_inputs)
        for source in sources:
            try:
                yield from source("cpu", dtype, requires_grad=requires_grad)
            except Exception:
                # PyTorch cannot make every sample in a type that the op does not take.
                if self.entry.supports_dtype(dtype, "cpu"):
                    raise

    def cases(self, dtypes: list[torch.dtype]) -> Iterator[tuple[Case, torch.dtype | None]]:
        """Yields each case and its type, which is None for the error inputs."""
        for dtype in dtypes:
            for sample in self.samples(dtype):
                yield self.case_of(sample), dtype
        if self.entry.error_inputs_func is not None:
            for error in self.entry.error_inputs("cpu"):
                yield self.case_of(error.sample_input), None

    def case_of(self, sample: Any) -> Case:
        def leaf(x: Tensor) -> Tensor:
            """Each place gets one of its own, as it does in Tandem's copy."""
            is_mixed = self.entry.name in MIXED_TYPES and x.is_floating_point()
            return x.detach().requires_grad_(x.requires_grad or is_mixed)

        both = adjusted(self.entry.name, [sample.input, *sample.args], dict(sample.kwargs))
        return Case(*tree_map_only(Tensor, leaf, both))

    def run_pytorch(self, case: Case) -> Result:
        result, state = Result(), torch.get_rng_state()
        first, *rest = case.args
        try:
            returned = self.op(first.clone() if self.in_place else first, *rest, **case.kwargs)
            result.is_random = "empty" in self.name or not state.equal(torch.get_rng_state())
            returned = torch.tensor(returned) if isinstance(returned, torch.Size) else returned
            result.outputs = [x if x is None else torch.as_tensor(x) for x in tree_leaves(returned)]
            result.upstream = [upstream_for(x) for x in result.outputs]
            variables = tree_leaves((case.args, case.kwargs))
            variables = [x for x in variables if isinstance(x, Tensor) and x.requires_grad]
            roots = [x for x in result.outputs if x is not None and x.requires_grad]
            result.gradients = [None] * len(variables)
            if roots and variables:
                seeds = [seed for seed in result.upstream if seed is not None]
                result.gradients = torch.autograd.grad(roots, variables, seeds, allow_unused=True)
        except Exception as error:
            result.error = error
        return result

    def compare(self, case: Case, expected: Result, part: str, ours: list) -> str | None:
        """Says how `ours` differs from that part, "outputs" or "gradients", of PyTorch's result."""
        theirs = getattr(expected, part)
        if (kinds := list(map(kind_of, ours))) != (right := list(map(kind_of, theirs))):
            return f"{part} are {kinds}, not {right}"
        for i, (x, y) in enumerate(zip(ours, theirs, strict=True)):
            if x is None or expected.is_random:
                continue

            def wider(i: int = i) -> Tensor | None:
                result = self.run_pytorch(case.converted(WIDER))
                return None if result.error else getattr(result, part)[i]

            # A gradient undoes a broadcast by a sum. The units are those of docs/precision.md.
            has_sums = not self.is_pointwise or x.shape != expected.outputs[0].shape
            units = 2 if part == "gradients" and x.dtype in HALVES else 1
            if problem := mismatch(x, y, wider, units, has_sums):
                return f"{part}[{i}] {problem}"
        return None

    def is_extension(self, case: Case, dtype: torch.dtype | None, ours: list[Tensor]) -> bool:
        """Whether op_db does not list the type, and `ours` is PyTorch's result in a wider one."""
        if dtype is None or self.entry.supports_dtype(dtype, "cpu"):
            return False
        wide = torch.float64 if self.entry.supports_dtype(torch.float64, "cpu") else torch.int64
        theirs = self.run_pytorch(case.converted({dtype: wide})).outputs
        return theirs is not None and all(
            x.shape == y.shape and not mismatch(x, y, lambda: None, 1, not self.is_pointwise)
            for x, y in zip(ours, theirs, strict=True)
        )

    def judge(
        self, case: Case, dtype: torch.dtype | None, expected: Result, reply: list
    ) -> tuple[str, str]:
        outcome, message, outputs, gradients = reply
        if outcome == "error":
            return BOTH_RAISE if expected.outputs is None else REFUSED, message
        reason = str(expected.error).split("\n")[0]
        accepted = LENIENT if any(part in reason for part in ALLOWED) else ACCEPTED
        if expected.outputs is None:
            return EXTENDED if self.is_extension(case, dtype, outputs) else accepted, reason
        if problem := self.compare(case, expected, "outputs", outputs):
            return WRONG, problem
        if expected.error is not None:  # Only its backward pass raised.
            accepted = EXTENDED if "not implemented for '" in reason else accepted
            return RIGHT if outcome == "backward_error" else accepted, reason
        if outcome == "backward_error":
            return REFUSED, message
        problem = self.compare(case, expected, "gradients", gradients)
        return (WRONG, problem) if problem else (RIGHT, "")

    def check(self, dtypes: list[torch.dtype]) -> Iterator[tuple[str, str, Case]]:
        """Yields the class of each case, and the reason. One of float32 is compiled too."""
        for case, dtype in self.cases(dtypes):
            in_full = dtype in (torch.float32, None)
            if not in_full and isinstance(x := case.args[0], Tensor) and x.numel() > LARGE:
                yield TOO_LARGE, "", case
                continue
            expected = self.run_pytorch(case)
            call = self.ours, case.args, case.kwargs, expected.upstream, self.in_place
            verdict, reason = self.judge(case, dtype, expected, mirror.run(*call, compiled=False))
            if verdict in (RIGHT, BOTH_RAISE) and in_full:
                reply = mirror.run(*call, compiled=True)
                verdict, reason = self.judge(case, dtype, expected, reply)
                verdict, reason = WRONG if verdict == REFUSED else verdict, f"compiled: {reason}"
            yield verdict, reason, case


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help="by default, all")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--start", metavar="ROW", help="skip the rows before this one")
    parser.add_argument("--verbose", action="store_true", help="also list what Tandem refuses")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    mirror.tandem.set_num_threads(1)
    names = arguments.rows or [name + end for name in ENTRIES for end in ("", "_")]
    names = names[names.index(arguments.start) :] if arguments.start else names
    rows = [row for row in map(Row, names) if row.ours]
    totals = Counter(dict.fromkeys((RIGHT, *FAILURES, REFUSED), 0))
    for row in rows:
        found = defaultdict(list)
        for verdict, reason, case in row.check([DTYPES[d] for d in arguments.dtypes]):
            totals[verdict] += 1
            if verdict in FAILURES or (verdict == REFUSED and arguments.verbose):
                found[verdict].append(f"{reason}; for {case}")
        for verdict, reasons in found.items():
            print(f"{row.name}: {len(reasons)} {verdict}", *reasons, sep="\n    ", flush=True)
    share = totals[RIGHT] / (totals[RIGHT] + totals[REFUSED] + totals[WRONG])
    print(f"{len(rows)} rows of op_db:", ", ".join(f"{n} {kind}" for kind, n in totals.items()))
    print(f"Of the samples that PyTorch computes, {share:.2%} are right")
    return int(share < LEAST_RIGHT or any(totals[kind] for kind in FAILURES))


if __name__ == "__main__":
    sys.exit(main())
