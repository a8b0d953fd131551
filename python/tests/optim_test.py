"""How optimizers, schedules and GradScaler behave. tests/pytorch compares their numbers."""

import copy
import importlib
import pickle

import numpy as np
import pytest
import tandem
from tandem import optim
from tandem.amp.grad_scaler import GradScaler
from tandem.optim import lr_scheduler

NAMES = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam"]


def weight(**options):
    return tandem.tensor([1.0, -2.0, 0.5], requires_grad=True, **options)


def descend(optimizer):
    optimizer.zero_grad()
    (x,) = optimizer.param_groups[0]["params"]
    loss = (x.sin() * x).sum()
    loss.backward()
    optimizer.step()
    return loss


def test_sgd_with_momentum_and_a_rate_that_is_edited():
    x = tandem.tensor(1.0, requires_grad=True)
    sgd = optim.SGD([x], 0.5, 0.5)
    for lr in np.float32(0.5), tandem.tensor(0.25), np.array(0.0):
        sgd.param_groups[0]["lr"] = lr
        x.grad = tandem.tensor(1.0)
        sgd.step()
    assert (x.item(), sgd.state[x]["momentum_buffer"].item()) == (0.125, 1.75)


@pytest.mark.parametrize("name", NAMES)
def test_a_compiled_step_has_no_break_and_counts(name):
    eager, compiled = (getattr(optim, name)([weight()], lr=0.1) for _ in range(2))
    step = tandem.compile(descend)
    for _ in range(8):
        assert step(compiled).item() == pytest.approx(descend(eager).item(), rel=1e-5)
        compiled.load_state_dict(copy.deepcopy(compiled.state_dict()))
    assert step.stats().graph_breaks == 0
    assert name == "SGD" or compiled.state_dict()["state"][0]["step"].item() == 8


def test_a_step_that_fails_in_a_compiled_call_is_not_counted():
    adam = optim.Adam([x := weight()])

    @tandem.compile
    def step(scale):
        adam.zero_grad()
        scale = (scale[None] @ tandem.ones(1, 1))[0]
        tandem.distributions.Normal(x, scale).log_prob(tandem.zeros(3)).sum().backward()
        adam.step()

    step(tandem.ones(1))
    with pytest.raises(ValueError, match="scale"):
        step(-tandem.ones(1))
    assert adam.state[x]["step"].item() == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
@pytest.mark.parametrize("name", NAMES)
def test_a_copy_goes_on_by_itself(name, clone):
    first = getattr(optim, name)([weight()], lr=0.1)
    descend(first)
    second = clone(first)
    expected = [descend(first).item() for _ in range(3)]
    assert [descend(second).item() for _ in range(3)] == expected
    assert type(first) is getattr(importlib.import_module(f"tandem.optim.{name.lower()}"), name)


def test_state_may_be_read_replaced_and_cleared():
    adam = optim.Adam([x := weight()])
    assert adam.state_dict()["state"] == {}
    descend(adam)
    adam.state[x]["step"] = tandem.tensor(10)
    descend(adam)
    adam.state[x]["step"] += 1
    descend(adam)
    assert adam.state[x]["step"].item() == 13
    adam.state.clear()
    descend(adam)
    assert adam.state[x]["step"].item() == 1


def test_state_of_a_half_type_stays_float32():
    first, second = (optim.Adam([weight(dtype=tandem.bfloat16)]) for _ in range(2))
    descend(first)
    second.load_state_dict(first.state_dict())
    assert second.state_dict()["state"][0]["exp_avg"].dtype == tandem.float32


def test_a_subclass_of_optimizer():
    class Sign(optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        @tandem.no_grad()
        def step(self):
            for p in self.param_groups[0]["params"]:
                self.state[p]["last"] = p.grad.sign()
                p.sub_(self.state[p]["last"], alpha=self.param_groups[0]["lr"])

    first, second = Sign([x := weight()], 0.5), Sign([y := weight(dtype=tandem.float64)], 1)
    descend(first)
    second.load_state_dict(first.state_dict())
    assert x.tolist() == [0.5, -1.5, 0]
    assert (second.state[y]["last"].dtype, second.param_groups[0]["lr"]) == (tandem.float64, 0.5)


def test_closures_and_zero_grad():
    sgd = optim.SGD([("w", x := weight())], 1.0)
    with tandem.no_grad():
        assert sgd.step(lambda: x.sum().backward() or 7) == 7
    sgd.zero_grad(set_to_none=False)
    assert (x.tolist(), x.grad.tolist()) == ([0, -3, -0.5], [0, 0, 0])
    assert sgd.param_groups[0]["param_names"] == ["w"]


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_lbfgs_finds_a_minimum(search):
    lbfgs = optim.LBFGS([x := weight()], line_search_fn=search)

    def closure():
        lbfgs.zero_grad()
        loss = ((x - 3) ** 2 * tandem.tensor([1, 5, 20])).sum()
        loss.backward()
        return loss

    assert lbfgs.step(closure).item() == 254
    assert x.tolist() == pytest.approx([3, 3, 3], abs=1e-4)


def stepped(**options):
    descend(optim.Adam([weight()], **options))


@pytest.mark.parametrize(
    ("error", "word", "call"),
    [
        (TypeError, "one tensor", lambda: optim.SGD(weight())),
        (TypeError, "tensors", lambda: optim.SGD([1.0])),
        (TypeError, "momentum", lambda: stepped(momentum=0.9)),
        (ValueError, "empty", lambda: optim.SGD([])),
        (ValueError, "leaves", lambda: optim.SGD([weight() * 2])),
        (ValueError, "one group", lambda: optim.SGD([{"params": (x := weight())}, {"params": x}])),
        (ValueError, "lr", lambda: stepped(lr=-1)),
        (ValueError, "betas", lambda: stepped(betas=(0.9, 1))),
        (ValueError, "momentum", lambda: optim.SGD([weight()], nesterov=True)),
        (ValueError, "groups", lambda: optim.SGD([weight()]).load_state_dict({"param_groups": []})),
        (RuntimeError, "differentiable", lambda: stepped(differentiable=True)),
        (RuntimeError, "lr", lambda: stepped(lr="1e-3")),
        (RuntimeError, "eps", lambda: stepped(eps="1e-3")),
        (AttributeError, "Rprop", lambda: optim.Rprop),
        (TypeError, "step_size", lambda: lr_scheduler.StepLR(optim.SGD([weight()]))),
        (KeyError, "initial_lr", lambda: lr_scheduler.StepLR(optim.SGD([weight()]), 1, 0.1, 3)),
        (ValueError, "momentum", lambda: lr_scheduler.OneCycleLR(optim.Adagrad([weight()]), 1, 9)),
    ],
)
def test_mistakes_are_named(error, word, call):
    with pytest.raises(error, match=word):
        call()


def test_a_subclass_of_a_schedule_and_an_edited_option():
    class Warm(lr_scheduler.StepLR):
        def get_lr(self):
            return [1.0] if self.last_epoch < 2 else super().get_lr()

    schedule, rates = Warm(optim.SGD([weight()], 8.0), 1, 0.5), []
    for step in range(4):
        rates += schedule.get_last_lr()
        schedule.gamma = 0.25 if step == 2 else 0.5
        schedule.step()
    assert rates == [1, 1, 0.5, 0.125]
    assert pickle.loads(pickle.dumps(schedule.state_dict()))["last_epoch"] == 4


def test_grad_scaler_skips_a_step_that_overflowed():
    sgd, scaler = optim.SGD([x := weight()], 1.0), GradScaler("cpu", 4.0)
    for factor in tandem.inf, 1:
        sgd.zero_grad()
        scaler.scale(x.sum() * factor).backward()
        scaler.step(sgd)
        with pytest.raises(RuntimeError, match="update"):
            scaler.unscale_(sgd)
        scaler.update()
    assert (x.tolist(), scaler.get_scale()) == ([0, -3, -0.5], 2)
    off = GradScaler(enabled=False)
    assert (off.scale(x) is x, off.state_dict(), off.get_scale()) == (True, {}, 1)
