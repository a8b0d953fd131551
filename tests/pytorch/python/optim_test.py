"""Each step of the optimizers, schedules and GradScaler, beside PyTorch's."""

import copy
import importlib
import inspect
import math

import numpy as np
import pytest
import tandem
import torch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BOTH = (torch, tandem)


def converted(value, to):
    """A state, with its tensors as those of the other library."""
    if isinstance(value, torch.Tensor | tandem.Tensor):
        return to.tensor(value.detach().numpy().copy())
    if type(value) is dict:
        return {key: converted(item, to) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(converted(item, to) for item in value)
    return copy.copy(value)


def assert_same(ours, theirs, rtol=1e-10):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key], rtol)
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b, rtol)
    elif isinstance(theirs, torch.Tensor):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), rtol, 1e-13)
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, rel=rtol, abs=1e-15)
    else:
        assert ours == theirs


def parameters(lib):
    values = [np.linspace(-1, 2, 6).reshape(2, 3), np.array([0.5, -0.25]), np.array(3.0)]
    return [lib.tensor(value, requires_grad=True) for value in values]


def descend(optimizer, params, step):
    optimizer.zero_grad()
    used = params if step % 3 else params[:2]  # The last has no gradient at times.
    sum((p.sin() * p * (1 + step % 2)).sum() for p in used).backward()
    optimizer.step()


DECAY = {"weight_decay": 0.1}
NAMES = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam"]
OPTIMIZERS = [(name, options) for name in NAMES for options in ({}, DECAY | {"maximize": True})]
OPTIMIZERS += [
    ("SGD", {"momentum": 0.9, "dampening": 0.3, **DECAY}),
    ("SGD", {"momentum": 0.9, "nesterov": True}),
    ("Adam", {"amsgrad": True, "betas": (0.5, 0.6), "foreach": False}),
    ("Adam", {"decoupled_weight_decay": True, **DECAY}),
    ("RMSprop", {"centered": True, "momentum": 0.5, "alpha": 0.9}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.3}),
    ("NAdam", {"decoupled_weight_decay": True, "momentum_decay": 0.1, **DECAY}),
    ("RAdam", {"decoupled_weight_decay": True, "betas": (0.8, 0.9), **DECAY}),
]


def made(lib, name, options):
    params = parameters(lib)
    groups = [{"params": params[:1]}, {"params": params[1:], "lr": 0.05}]
    return getattr(lib.optim, name)(groups, **options), params


@pytest.fixture
def float64_counts():
    """PyTorch keeps NAdam's mu_product in the default type."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("float64_counts")
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_every_step_and_the_state(name, options, compiled):
    (theirs, q), (ours, p) = (made(lib, name, options) for lib in BOTH)
    ours_descend = tandem.compile(descend) if compiled else descend
    for step in range(12):
        descend(theirs, q, step)
        ours_descend(ours, p, step)
        assert_same(p, q)
        for optimizer in ours, theirs:
            optimizer.param_groups[0]["lr"] *= 0.9
    assert_same(ours.state_dict()["state"], theirs.state_dict()["state"])
    for a, b in zip(*(o.state_dict()["param_groups"] for o in (ours, theirs)), strict=True):
        assert_same({key: a[key] for key in b}, b)


@pytest.mark.usefixtures("float64_counts")
@pytest.mark.parametrize("before", [0, 1, 5])
@pytest.mark.parametrize("libs", [BOTH, BOTH[::-1]])
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_one_resumes_what_the_other_saved(name, options, libs, before):
    first, p = made(libs[0], name, options)
    # PyTorch's Adagrad takes its first sums from the constructor, and not from a group.
    second, q = made(libs[1], name, options if name == "Adagrad" else {})
    for step in range(before):
        descend(first, p, step)
    second.load_state_dict(converted(first.state_dict(), libs[1]))
    for source, target in zip(p, q, strict=True):
        target.data = converted(source, libs[1])
    for step in range(before, before + 5):
        descend(first, p, step)
        descend(second, q, step)
    assert_same(*((q, p) if libs[0] is torch else (p, q)))


@pytest.mark.parametrize("name", [*NAMES, "LBFGS"])
def test_arguments_have_pytorchs_order_and_defaults(name):
    theirs = list(inspect.signature(getattr(torch.optim, name)).parameters.values())[1:]
    ours = getattr(tandem.optim, name)._arguments
    assert {p.name: ours[p.name] for p in theirs} == {p.name: p.default for p in theirs}
    flags = ("foreach", "capturable", "maximize", "differentiable")
    ordered = [p.name for p in theirs if p.kind != p.KEYWORD_ONLY and p.name not in flags]
    assert list(ours)[: len(ordered)] == ordered


def rosenbrock(lib, **options):
    p = [lib.tensor(np.array(x), requires_grad=True) for x in ([-1.2, 0.7], [[1.0], [0.2]], 1.0)]
    optimizer, seen = lib.optim.LBFGS(p, **options), []

    def closure():
        optimizer.zero_grad()
        loss = (10 * (p[1].flatten() - p[0] ** 2) ** 2 + (1 - p[0]) ** 2).sum()
        loss = -loss if options.get("maximize") else loss
        loss.backward()
        seen.append(loss.item())
        return loss

    return optimizer, p, closure, seen


WOLFE = {"line_search_fn": "strong_wolfe"}


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 5},
        {"lr": 0.3, "max_iter": 4, "history_size": 2, "maximize": True},
        {"max_iter": 1, **WOLFE},
        {"max_iter": 4, **WOLFE},
        {"max_iter": 3, "max_eval": 30, "lr": 1e-3, **WOLFE},
        {"max_iter": 3, "max_eval": 30, "lr": 300, "history_size": 3, **WOLFE},
        {"max_iter": 3, "max_eval": 30, "lr": 7, "maximize": True, **WOLFE},
    ],
)
@pytest.mark.parametrize("swaps", [False, True])
def test_lbfgs_evaluates_the_same_losses(options, swaps):
    (theirs, q, f, expected), (ours, p, g, seen) = (rosenbrock(lib, **options) for lib in BOTH)
    for _ in range(4):
        assert_same(ours.step(g), theirs.step(f), 1e-7)
        assert_same(seen, expected, 1e-7)
        assert_same(p, q, 1e-7)
        for key in "n_iter", "func_evals":
            assert ours.state[p[0]][key] == theirs.state[q[0]][key]
        if swaps:
            states = converted(ours.state_dict(), torch), converted(theirs.state_dict(), tandem)
            theirs.load_state_dict(states[0])
            ours.load_state_dict(states[1])


SCHEDULES = {
    "lambda": lambda s, o, **k: s.LambdaLR(o, [lambda e: 0.9**e, lambda e: 1 / (e + 1)], **k),
    "multiplicative": lambda s, o, **k: s.MultiplicativeLR(o, lambda e: 0.9 + e / 100, **k),
    "step": lambda s, o, **k: s.StepLR(o, 3, 0.5, **k),
    "multi_step": lambda s, o, **k: s.MultiStepLR(o, [0, 2, 6, 6, 9], gamma=0.5, **k),
    "exponential": lambda s, o, **k: s.ExponentialLR(o, 0.9, **k),
    "constant": lambda s, o, **k: s.ConstantLR(o, 0.5, 6, **k),
    "linear": lambda s, o, **k: s.LinearLR(o, 0.2, 0.8, 9, **k),
    "polynomial": lambda s, o, **k: s.PolynomialLR(o, 9, 2.0, **k),
    "cosine": lambda s, o, **k: s.CosineAnnealingLR(o, 7, eta_min=0.01, **k),
    "linear_fraction": lambda s, o, **k: s.LinearLR(o, total_iters=7.5, **k),
    "polynomial_fraction": lambda s, o, **k: s.PolynomialLR(o, 7.5, **k),
    "cosine_fraction": lambda s, o, **k: s.CosineAnnealingLR(o, 7.5, **k),
    "restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 4, **k),
    "longer_restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.01, **k),
    "cyclic": lambda s, o, **k: s.CyclicLR(o, [0.1, 0.2], 0.5, 2, 3, **k),
    "halving": lambda s, o, **k: s.CyclicLR(o, 0.1, [0.5, 1], 3, mode="triangular2", **k),
    "fading": lambda s, o, **k: s.CyclicLR(o, 0.1, 1, 2, None, "exp_range", 0.9, **k),
    "scaled": lambda s, o, **k: s.CyclicLR(o, 0.1, 1, 2, scale_fn=lambda c: 1 / c, **k),
    "one_cycle": lambda s, o, **k: s.OneCycleLR(o, [0.5, 1.0], 30, **k),
    "three_phase": lambda s, o, **k: s.OneCycleLR(
        o, 0.5, epochs=5, steps_per_epoch=6, anneal_strategy="linear", three_phase=True, **k
    ),
}
JOINED = {
    "chained": lambda s, o: s.ChainedScheduler([s.LinearLR(o), s.CosineAnnealingLR(o, 4)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o), s.CosineAnnealingLR(o, 6), s.LambdaLR(o, lambda e: 0.5**e)], [4, 11]
    ),
    "nested": lambda s, o: s.SequentialLR(
        o, [s.ConstantLR(o), s.CosineAnnealingWarmRestarts(o, 3), s.ExponentialLR(o, 0.5)], [3, 9]
    ),
}


def scheduled(lib, make, name="SGD"):
    optimizer, _ = made(lib, name, {"lr": 0.3})
    return make(lib.optim.lr_scheduler, optimizer)


def assert_same_rates(ours, theirs):
    assert_same(ours.get_last_lr(), [float(x) for x in theirs.get_last_lr()])
    for a, b in zip(ours.optimizer.param_groups, theirs.optimizer.param_groups, strict=True):
        keys = b.keys() - {"params"}
        assert_same({key: a[key] for key in keys}, {key: b[key] for key in keys})


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
@pytest.mark.parametrize("name", SCHEDULES | JOINED)
def test_every_rate_of_a_schedule(name, optimizer):
    theirs, ours = (scheduled(lib, (SCHEDULES | JOINED)[name], optimizer) for lib in BOTH)
    for step in range(20):
        assert_same_rates(ours, theirs)
        for schedule in ours, theirs:
            schedule.optimizer.param_groups[1]["lr"] *= 0.5 if step == 2 else 1
            schedule.step()
    assert_same(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("libs", [BOTH, BOTH[::-1]])
@pytest.mark.parametrize("name", SCHEDULES | JOINED)
def test_one_resumes_the_others_schedule(name, libs):
    first, second = (scheduled(lib, (SCHEDULES | JOINED)[name]) for lib in libs)
    for _ in range(5):
        first.step()
    second.optimizer.load_state_dict(first.optimizer.state_dict())
    second.load_state_dict(converted(first.state_dict(), libs[1]))
    for _ in range(10):
        first.step()
        second.step()
        assert_same_rates(*((second, first) if libs[0] is torch else (first, second)))


@pytest.mark.parametrize("name", SCHEDULES)
def test_last_epoch(name):
    resumed = []
    for lib in BOTH:
        first = scheduled(lib, SCHEDULES[name])
        for _ in range(5):
            first.step()
        resumed.append(SCHEDULES[name](lib.optim.lr_scheduler, first.optimizer, last_epoch=5))
    for _ in range(10):
        assert_same_rates(resumed[1], resumed[0])
        for schedule in resumed:
            schedule.step()


@pytest.mark.parametrize("name", SCHEDULES)
def test_step_to_an_epoch(name):
    theirs, ours = (scheduled(lib, SCHEDULES[name]) for lib in BOTH)
    for epoch in (0.5, 2, 5.75, None, 14) if "restarts" in name else (3, 8, None, 1):
        theirs.step(epoch)
        ours.step(epoch)
        assert_same_rates(ours, theirs)


@pytest.mark.parametrize(
    "options",
    [
        {"patience": 1},
        {"mode": "max", "patience": 0, "cooldown": 2, "factor": 0.5, "min_lr": [0.1, 0]},
        {"threshold": 0.3, "threshold_mode": "abs", "patience": 2, "eps": 1e-3},
    ],
)
def test_plateau(options):
    theirs, ours = (scheduled(lib, lambda s, o: s.ReduceLROnPlateau(o, **options)) for lib in BOTH)
    for step in range(30):
        theirs.step(2 + math.sin(step) - step / 30)
        ours.step(2 + math.sin(step) - step / 30)
        assert_same_rates(ours, theirs)
        assert_same(ours.state_dict(), theirs.state_dict())


def test_grad_scaler():
    runs = []
    for lib in BOTH:
        p = lib.tensor([1.0, 2.0], requires_grad=True)
        optimizer, seen = lib.optim.SGD([p], 0.125), []
        scaler = importlib.import_module(f"{lib.__name__}.amp.grad_scaler").GradScaler(
            "cpu", 8.0, growth_interval=2
        )
        for step in range(9):
            optimizer.zero_grad()
            scaler.scale((p * p).sum() * (math.inf if step in (3, 4) else 1)).backward()
            if step % 2:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
            seen.append((p.tolist(), scaler.state_dict()))
        runs.append(seen)
    assert runs[0] == runs[1]
