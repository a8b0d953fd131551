"""Gradients, hooks, custom functions and modes. The right values are PyTorch's."""

import gc
import weakref

import pytest
import tandem as torch
from tandem.autograd import Function
from tandem.autograd.function import once_differentiable
from tandem.utils.checkpoint import checkpoint


def leaf(*values):
    return torch.tensor(values, dtype=torch.float32, requires_grad=True)


def test_a_gradient_is_one_object():
    x = leaf(1, 2)
    x.square().sum().backward()
    assert x.grad is x.grad and x.grad.tolist() == [2, 4]
    assert x.grad_fn is None and (x * 2).grad_fn is not None
    del x.grad
    assert x.grad is None


def test_backward_from_several_tensors_to_some_inputs():
    x, y = leaf(1), leaf(2)
    middle = x * y
    torch.autograd.backward([middle * 3, x * 5], inputs=[x, middle])
    assert (x.grad.item(), middle.grad.item(), y.grad) == (11, 3, None)


def test_an_unused_input_needs_permission():
    x, y = leaf(1), leaf(2)
    with pytest.raises(RuntimeError, match="allow_unused"):
        torch.autograd.grad(x * 2, [x, y])
    assert torch.autograd.grad(x * 2, [x, y], allow_unused=True)[1] is None


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.data.clamp_(-1, 1),
        lambda w: w.data[:].view(-1).clamp_(-1, 1),
        lambda w: w.data.__setitem__(0, 1),
        lambda w: torch.ones(1, out=w.data),
    ],
)
def test_a_write_through_data_goes_unnoticed(write):
    w, x = leaf(3), leaf(2)
    loss = (w * x).sum()
    write(w)
    loss.backward()
    assert x.grad.item() == 1


def test_any_other_write_to_a_saved_tensor_is_noticed():
    w, x = leaf(3), leaf(2)
    loss = (w * x).sum()
    w.detach().clamp_(-1, 1)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


def test_assigning_data_keeps_the_tensor_and_cuts_its_views_loose():
    x = torch.zeros(100)
    view = x[50:]
    x.data = torch.ones(2, dtype=torch.float64)
    w = leaf(2)
    view.add_(w).sum().backward()
    assert (x.tolist(), x.dtype, x.requires_grad) == ([1, 1], torch.float64, False)
    assert w.grad.item() == 50


@pytest.mark.parametrize("has_view", [False, True])
def test_the_gradient_of_an_in_place_op(has_view):
    x = leaf(0.5, -1)
    y = x * 2
    view = y[:1] if has_view else None
    y.sin_().pow_(x.detach().abs().ceil() + 1)
    y.sum().backward()
    assert x.grad.tolist() == pytest.approx([1.818595, 1.513605])
    assert view is None or view.item() == pytest.approx(0.708073)
    with pytest.raises(RuntimeError, match="leaf"):
        x.sin_()


def test_a_hook_replaces_the_gradient_until_it_is_removed():
    x = leaf(1)
    with x.register_hook(lambda g: g * 10):
        (x * 2).backward()
    (x * 2).backward()
    assert x.grad.item() == 22


def test_an_exception_passes_through_a_backward_pass():
    y = leaf(1) * 2
    y.register_hook(lambda g: {}["key"])
    with pytest.raises(KeyError, match="key"):
        y.backward()


class Keeps(Function):
    @staticmethod
    def forward(ctx, x, box):
        ctx.box = box
        return x * 1


@pytest.mark.parametrize("kind", ["leaf", "result", "function"])
def test_a_cycle_through_the_tape_is_collected(kind):
    def make():
        box = []
        x = {"leaf": lambda x: x, "result": torch.exp, "function": lambda x: Keeps.apply(x, box)}
        box.append(x[kind](leaf(1)))
        if kind != "function":
            box[0].register_hook(lambda g: box and None)
        return weakref.ref(box[0])

    alive = make()
    gc.collect()
    assert alive() is None


def test_a_hook_that_the_tape_still_needs_is_not_collected():
    def make(x):
        middle = x * 2
        middle.register_hook(lambda g: g * middle.item())
        return middle * 1

    x = leaf(5)
    y = make(x)
    gc.collect()
    y.backward()
    assert x.grad.item() == 20


class Power(Function):
    @staticmethod
    def forward(ctx, x, n):
        ctx.save_for_backward(x, None)
        ctx.n = n
        sign = x.sign()
        ctx.mark_non_differentiable(sign)
        return x**n, "text", sign, x + 1

    @staticmethod
    def backward(ctx, g, text, sign, unused):
        assert ctx.needs_input_grad == (True, False) and text is None and unused.item() == 0
        x, _ = ctx.saved_tensors
        return g * ctx.n * x ** (ctx.n - 1), None


def test_a_custom_function_has_two_derivatives():
    x = leaf(2)
    y, text, sign, _ = Power.apply(x, 3)
    assert (y.item(), text, sign.requires_grad) == (8, "text", False)
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    slope.backward()
    assert (slope.item(), x.grad.item()) == (12, 12)


def test_a_custom_function_frees_its_results_without_the_collector():
    gc.disable()
    try:
        y = Power.apply(leaf(2), 3)[0]
        alive = weakref.ref(y)
        del y
        assert alive() is None
    finally:
        gc.enable()


def test_once_differentiable():
    class Double(Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(once_differentiable(lambda ctx, g: g * 2))

    x = leaf(1)
    (slope,) = torch.autograd.grad(Double.apply(x).square(), x, create_graph=True)
    assert slope.item() == 8
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.backward()


def test_modes_as_blocks_and_decorators():
    @torch.no_grad
    def plain():
        return torch.is_grad_enabled()

    @torch.set_grad_enabled(False)
    def generator():
        yield torch.is_grad_enabled()

    running = generator()
    assert (plain(), next(running), torch.is_grad_enabled()) == (False, False, True)
    with torch.inference_mode():
        with torch.enable_grad():
            assert torch.is_grad_enabled()
        assert not torch.is_grad_enabled()
    with torch.set_grad_enabled(False):
        assert not torch.is_grad_enabled()
    assert torch.is_grad_enabled()


def test_autocast():
    x = torch.ones(2, 2)
    with torch.autocast("cpu"):
        assert (x @ x).dtype == torch.bfloat16
        with torch.autocast("cpu", enabled=False):
            assert (x @ x).dtype == torch.float32
    assert not torch.is_autocast_enabled("cpu")


def test_anomaly_detection_names_the_op():
    with torch.autograd.detect_anomaly():
        assert leaf(-1).log().isnan()  # Only backward passes are watched.
        with pytest.raises(RuntimeError, match="sqrt"):
            (leaf(0).sqrt() * 0).backward()


def test_a_checkpoint_saves_memory_and_changes_nothing():
    def block(x, scale):
        return {"y": (x * scale).sin().sin().sin().sum()}

    def run(call):
        x = torch.ones(10000, requires_grad=True)
        before = torch._C._memory_stats("cpu")[0]
        y = call(block, x, scale=2)["y"]
        held = torch._C._memory_stats("cpu")[0] - before
        y.backward()
        return held, x.grad.tolist()

    plain, saving = run(lambda f, *args, **kwargs: f(*args, **kwargs)), run(checkpoint)
    assert saving[1] == plain[1] and saving[0] < 40000 <= plain[0] / 3
