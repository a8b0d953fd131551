"""What published programs do at the edges of PyTorch's API. These pass on PyTorch too."""

import importlib
import inspect
import io
import pickle

import numpy as np
import pytest
import tandem as torch
from tandem import nn
from tandem.utils import data


def leaf(*values):
    return torch.tensor(values, dtype=torch.float32, requires_grad=True)


def test_a_gradient_may_be_assigned_under_its_old_name():
    w = leaf(1)
    w._grad = torch.ones(1)
    torch.optim.SGD([w], 0.5).step()
    assert w.item() == 0.5


@pytest.mark.parametrize("wrap", [lambda f: f, torch.compile])
def test_a_backward_pass_reads_data_that_was_assigned_after_the_forward(wrap):
    square = wrap(lambda w: (w * w).sum())
    for assigns, slope in ((False, 6), (True, 4), (False, 6), (True, 4)):
        loss = square(w := leaf(3))
        if assigns:
            w.data = w.data - 1
        loss.backward()
        assert w.grad.item() == slope


def test_the_version_compares_as_one():
    assert torch.__version__ >= "2.2" and torch.__version__ > (2, 9) and torch.__version__ < "10.0"


def test_reshaping_in_place_keeps_the_history():
    w, buffer = leaf(1, 2), torch.zeros(2, 2)
    buffer[0].unsqueeze_(0).copy_(w[None])
    middle = buffer * 2
    middle.retain_grad()
    middle.unsqueeze_(0).square().sum().backward()
    assert w.grad.tolist() == [8, 16] and middle.grad.flatten().tolist() == [4, 8, 0, 0]


def test_resizing_keeps_the_memory():
    x = torch.arange(4.0)
    view = x[3:]
    assert x.resize_(2).resize_(2, 2).add_(1).tolist() == [[1, 2], [3, 4]] and view.item() == 4


@pytest.mark.filterwarnings("ignore")
def test_out_of_another_shape_keeps_its_memory():
    table = torch.zeros(2, 2, 1)
    torch.sum(torch.ones(2, 3), 1, out=table[0])
    assert table.flatten().tolist() == [3, 3, 0, 0]


def test_data_that_is_no_plain_array():
    class Column(list):
        def __array__(self, dtype=None, copy=None):
            return np.array(list(self))

    assert torch.tensor(Column([np.float64(1)])).dtype == torch.float64
    assert torch.tensor(np.array([60000], np.uint16), dtype=torch.long).item() == 60000
    assert torch.as_tensor(bytearray(b"a")).dtype == torch.int64
    with pytest.raises(RuntimeError):
        torch.tensor([256], dtype=torch.uint8)


def test_a_function_takes_tensors_by_keyword():
    class Product(torch.autograd.Function):
        forward = staticmethod(lambda a, b, scale=2: a * b * scale)
        setup_context = staticmethod(lambda ctx, inputs, output: setattr(ctx, "scale", inputs[2]))
        backward = staticmethod(lambda ctx, g: (None, g * ctx.scale, None))

    Product.apply(torch.ones(1), b=(w := leaf(1))).backward()
    assert w.grad.item() == 2


def test_an_optimizer_shows_its_arguments():
    class Own(torch.optim.Adam):
        def __init__(self, params, speed):
            super().__init__(params, speed)

    assert inspect.signature(torch.optim.AdamW).parameters["weight_decay"].default == 0.01
    assert list(inspect.signature(Own).parameters) == ["params", "speed"]


def test_an_older_state_counts_steps_in_a_number():
    optimizer = torch.optim.Adam([w := leaf(1)])
    w.grad = torch.ones(1)
    optimizer.step()
    state = optimizer.state_dict()
    state["state"][0]["step"] = 7
    optimizer.load_state_dict(state)
    optimizer.step()
    assert optimizer.state[w]["step"] == 8


def test_a_milestone_between_steps_is_never_reached_and_a_tensor_rate_follows():
    optimizer = torch.optim.SGD([leaf(1)], rate := torch.tensor(1.0))
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1.5, 3.0], 0.5)
    rates = []
    for _ in range(4):
        optimizer.step()
        schedule.step()
        rates.append(rate.item())
    assert rates == [1, 1, 0.5, 0.5]


@pytest.mark.filterwarnings("ignore")
def test_an_encoder_leaves_zeros_in_the_padding_only_in_inference():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1).eval()
    x = torch.rand(2, 2, 4)

    def zeros(*padding):
        return (encoder(x, src_key_padding_mask=torch.tensor(padding)) == 0).all(-1).tolist()

    assert zeros([False, True], [False, False]) == [[False, False]] * 2
    with torch.no_grad():
        assert zeros([False, True], [False, False]) == [[False, True], [False, False]]
        assert zeros([True, False], [False, True]) == [[False, False]] * 2


def test_a_subset_keeps_its_datasets_batched_fetch():
    class Tens(list):
        def __getitems__(self, indices):
            return [10 * self[i] for i in indices]

    loader = data.DataLoader(data.Subset(Tens([0, 1, 2]), [1, 2]), 2)
    assert len(iter(loader)) == 1 and next(iter(loader)).tolist() == [10, 20]
    with pytest.raises(ValueError, match="batch_size"):
        loader.batch_size = 1


def test_buffers_and_results_can_be_stored():
    net = nn.Identity()
    net.total = nn.Buffer(torch.ones(1))
    torch.save(net, file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=False).total.item() == 1
    assert pickle.loads(pickle.dumps(leaf(1) * 2)).requires_grad


def test_modules_that_programs_import_out_of_habit():
    for name in ("_dynamo", "hub", "jit", "utils.data.distributed", "utils.model_zoo"):
        importlib.import_module(f"{torch.__name__}.{name}")
    assert torch._dynamo.disable(lambda: 1)() == 1 and not torch.jit.is_scripting()


def test_a_compiled_module_passes_its_mode_on():
    fast = torch.compile(net := nn.Dropout())
    fast.training = False
    assert not net.training and not fast.training
