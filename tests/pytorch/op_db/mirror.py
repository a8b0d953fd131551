"""Tandem's counterpart of an entry of op_db, and of its arguments."""

import functools
import types

import tandem
import torch
from torch.utils._pytree import tree_leaves

CONSTANTS = (torch.dtype, torch.layout, torch.memory_format)


def find(root, name):
    try:
        return functools.reduce(getattr, name.split("."), root)
    except AttributeError:
        return None


def op_of(entry):
    """The same call on Tandem, or None if it lacks the op."""
    known = find(tandem, entry.name)
    if not callable(known) or isinstance(known, types.ModuleType | type):
        known = find(tandem.Tensor, entry.name)
    op = entry.op
    if known is None or getattr(op, "__name__", "") != "<lambda>":
        return known if callable(known) else None
    # It arranges the sample's arguments, and then calls `torch`.
    scope = {**op.__globals__, "torch": tandem}
    return types.FunctionType(op.__code__, scope, None, op.__defaults__, op.__closure__)


def to_tandem(value):
    """A copy. A tensor keeps its strides, unless it overlaps itself as no view of Tandem's can."""
    if isinstance(value, torch.Size):
        return tandem.Size(value)
    if type(value) in (list, tuple):
        return type(value)(map(to_tandem, value))
    if isinstance(value, dict):
        return {key: to_tandem(item) for key, item in value.items()}
    if isinstance(value, CONSTANTS):
        return getattr(tandem, str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return tandem.device(str(value))
    if not isinstance(value, torch.Tensor):
        return value
    x = value.detach()
    memory = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    try:
        copy = tandem.from_dlpack(memory).clone()
        copy = copy.as_strided(x.shape, x.stride(), x.storage_offset())
    except RuntimeError:
        copy = tandem.from_dlpack(x.contiguous()).clone()
    return copy.detach().requires_grad_(value.requires_grad)


def to_pytorch(value):
    if isinstance(value, tandem.Tensor):
        copy = torch.from_dlpack(value.detach().contiguous().clone())
        return copy.requires_grad_(value.requires_grad)
    return value if value is None else torch.tensor(value)


def run(op, args, kwargs, upstream, in_place, compiled):
    """Returns the outcome, its message, the outputs and the gradients."""
    outputs, gradients = None, []

    def forward_and_backward():
        nonlocal outputs, gradients
        first, *rest = args
        result = op(first.clone() if in_place else first, *rest, **kwargs)
        outputs = [list(result)] if isinstance(result, tandem.Size) else tree_leaves(result)
        if any(x is NotImplemented for x in outputs):  # Python would now raise this.
            outputs = None
            raise TypeError("an operator does not take these operands")
        variables = [x for x in tree_leaves((args, kwargs)) if requires_grad(x)]
        pairs = zip(outputs, upstream, strict=False)
        pairs = [(x, to_tandem(seed)) for x, seed in pairs if seed is not None and requires_grad(x)]
        gradients = [None] * len(variables)
        if pairs and variables and all(x.shape == seed.shape for x, seed in pairs):
            roots, seeds = zip(*pairs, strict=True)
            gradients = tandem.autograd.grad(roots, variables, seeds, allow_unused=True)

    outcome, message = "done", ""
    try:
        args, kwargs = to_tandem((args, kwargs))
        (tandem.compile(forward_and_backward) if compiled else forward_and_backward)()
    except Exception as error:
        # A compiled call raises a forward op's DataError only when it ends.
        is_forward = outputs is None or isinstance(error, tandem.DataError)
        outcome, message = "error" if is_forward else "backward_error", str(error).split("\n")[0]
    if outcome == "error":
        return outcome, message, [], []
    return outcome, message, list(map(to_pytorch, outputs)), list(map(to_pytorch, gradients))


def requires_grad(x):
    return isinstance(x, tandem.Tensor) and x.requires_grad
