"""compile(f) behaves as f does."""

import copy
import threading

import numpy as np
import pytest
import tandem as torch
from tandem import nn


def train(wrap):
    torch.manual_seed(0)
    actor, critic = (nn.Sequential(nn.Linear(4, 8), nn.ReLU(True), nn.Linear(8, 2)) for _ in "ab")
    optimizers = [torch.optim.Adam(net.parameters()) for net in (actor, critic)]

    @wrap
    def step(x, scale):
        policy = torch.distributions.Categorical(logits=actor(x))
        value = critic(x).sum(1)
        losses = -(policy.log_prob(policy.sample()) * value.detach()).mean(), (value**2).mean()
        for optimizer, loss in zip(optimizers, losses, strict=True):
            optimizer.zero_grad()
            (loss * scale).backward()
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.5)
            optimizer.step()
        return {"losses": torch.stack(losses)}

    return step, [step(torch.randn(16, 4), scale=1.0 + i)["losses"].tolist() for i in range(6)]


def test_a_whole_step_is_one_plan():
    step, losses = train(torch.compile)
    np.testing.assert_allclose(losses, train(lambda f: f)[1], rtol=1e-5)
    assert step.stats().calls == 6 and step.stats().graph_breaks == 0
    assert step.stats().compilations <= 2
    assert step.stats().kernel_launches < step.stats().recorded_ops / 2


def test_reading_a_value_is_a_break_with_a_reason():
    f = torch.compile(lambda x: x * 2 if (x * x).sum() > 2 else x * 3)
    assert (f(torch.ones(3)).tolist(), f(torch.ones(1)).tolist()) == ([2, 2, 2], [3])
    assert f.stats().graph_breaks == 2 and "item()" in f.explain()
    with pytest.warns(UserWarning, match="fullgraph"):
        torch.compile(lambda x: (x * 2).item(), fullgraph=True)(torch.ones(1))


def test_a_numpy_buffer_may_be_reused():
    array = np.ones(3, np.float32)

    @torch.compile
    def f():
        x = torch.from_numpy(array)
        before = x * 2
        array[:] = 100
        return before, x * 2

    assert [y.tolist() for y in f()] == [[2] * 3, [200] * 3]
    assert f.stats().graph_breaks == 0


def test_a_large_shared_table_is_read_before_it_changes():
    table = np.ones((1000, 1000), np.float32)

    @torch.compile
    def f():
        rows = torch.from_numpy(table)[torch.arange(2)]
        table[:] = 5
        return rows.sum()

    assert f().item() == 2000


def test_memory_is_shared_only_while_the_array_lives():
    x = torch.zeros(2)
    f = torch.compile(lambda: x.add_(1))
    array = x.numpy()
    f()
    assert array.tolist() == [1, 1] and f.stats().graph_breaks == 1
    del array
    f()
    assert x.tolist() == [2, 2] and f.stats().graph_breaks == 1


def test_what_came_before_an_exception_has_happened():
    x = torch.zeros(1)

    @torch.compile
    def f():
        x.add_(1)
        raise KeyError("stop")

    with pytest.raises(KeyError, match="stop"):
        f()
    assert x.item() == 1


def test_a_late_error_leaves_older_tensors_their_values():
    x = torch.tensor([4.0])

    @torch.compile
    def f():
        torch.ones(2)[(torch.ones(1, 1) @ torch.full((1, 1), 9.0)).long()]
        x.sqrt_()

    with pytest.raises(IndexError):
        f()
    assert x.item() == 4


def test_a_module_keeps_its_attributes_and_state():
    net = nn.Sequential(nn.Linear(2, 2), nn.Dropout())
    fast = torch.compile(net).eval()
    x = torch.ones(1, 2)
    assert not net.training and fast(x).tolist() == net(x).tolist()
    assert list(fast.state_dict()) == ["_orig_mod.0.weight", "_orig_mod.0.bias"]
    assert copy.deepcopy(fast)(x).tolist() == fast(x).tolist()
    assert fast.stats().calls == 2


def test_a_method_can_be_compiled():
    class Net(nn.Module):
        @torch.compile(mode="reduce-overhead")
        def forward(self, x):
            return x + 1

    assert Net()(torch.ones(1)).item() == 2


def test_threads_share_a_compiled_function():
    @torch.compile
    def f(x):
        x.register_hook(lambda g: g * 2)
        x.square().sum().backward()
        return x.grad

    def work(i):
        found[i] = {f(torch.full((8,), i + 0.0, requires_grad=True))[0].item() for _ in range(200)}

    found = {}
    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {i: {4 * i} for i in range(4)}
