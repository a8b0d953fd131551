"""How Module and the containers behave. The layers' values are compared in tests/pytorch."""

import copy
import importlib
import pickle
from collections import OrderedDict

import pytest
import tandem
from tandem import nn
from tandem.nn import functional as F


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
        self.scale = nn.Parameter(tandem.ones(3))
        self.count = nn.Buffer(tandem.tensor(7))
        self.register_buffer("cache", tandem.zeros(2), persistent=False)

    def forward(self, x, shift=0):
        return self.body(x) * self.scale + shift


def names(pairs):
    return [name for name, _ in pairs]


def test_assignment_registers_members_in_order():
    net = Net()
    assert names(net.named_parameters()) == [
        "scale",
        "body.0.weight",
        "body.0.bias",
        "body.1.weight",
        "body.1.bias",
    ]
    assert names(net.named_buffers("net", False)) == ["net.count", "net.cache"]
    assert names(net.named_modules()) == ["", "body", "body.0", "body.1"]
    assert names(net.named_children()) == ["body"]
    assert list(net.state_dict())[:3] == ["scale", "count", "body.0.weight"]
    assert {"scale", "body", "cache"} <= set(dir(net))


def test_the_tables_are_the_truth():
    layer = nn.Linear(1, 1, bias=False)
    layer._parameters["weight"] = tandem.tensor([[3.0]])
    assert layer(tandem.ones(1)).item() == 3
    del layer.weight
    layer.weight = tandem.tensor([[4.0]])
    assert layer(tandem.ones(1)).item() == 4
    assert list(layer.parameters()) == []


def test_shared_members_are_listed_once_but_saved_twice():
    net = nn.Sequential(layer := nn.Linear(1, 1, bias=False), layer)
    assert len(list(net.parameters())) == len(list(net.children())) == 1
    assert names(net.named_parameters(remove_duplicate=False)) == list(net.state_dict())
    twin = copy.deepcopy(net)
    assert twin[0].weight is twin[1].weight is not layer.weight


def test_wrong_members_are_refused():
    net = Net()
    for error, action in [
        (TypeError, lambda: setattr(net, "scale", tandem.ones(3))),
        (TypeError, lambda: setattr(net, "body", print)),
        (TypeError, lambda: setattr(net, "cache", 1)),
        (KeyError, lambda: net.register_buffer("a.b", None)),
        (KeyError, lambda: net.register_buffer("scale", None)),
        (AttributeError, lambda: net.nothing),
        (AttributeError, lambda: setattr(Net.__new__(Net), "early", net)),
        (NotImplementedError, lambda: nn.Module()(1)),
    ]:
        with pytest.raises(error):
            action()


def test_members_by_dotted_name():
    net = Net()
    assert net.get_parameter("body.0.bias") is net.body[0].bias
    assert net.get_buffer("count") is net.count
    net.set_submodule("body.1", relu := nn.ReLU())
    assert net.get_submodule("body.1") is relu
    with pytest.raises(AttributeError):
        net.set_submodule("body.2", relu, strict=True)


def test_loading_copies_or_assigns_and_reports_odd_keys():
    source, net = Net(), Net()
    weight = net.body[0].weight
    assert repr(net.load_state_dict(source.state_dict())) == "<All keys matched successfully>"
    assert net.body[0].weight is weight and tandem.equal(weight, source.body[0].weight)
    net.load_state_dict(source.state_dict(), assign=True)
    source.scale.data.fill_(5)
    assert isinstance(net.scale, nn.Parameter) and net.scale.tolist() == [5, 5, 5]

    state = source.state_dict()
    assert state._metadata["body.1"] == {"version": 2}
    state["body.9.x"] = state.pop("scale")
    assert net.load_state_dict(state, strict=False) == (["scale"], ["body.9.x"])
    with pytest.raises(RuntimeError, match=r"Missing.*scale.*\n.*Unexpected.*body.9.x"):
        net.load_state_dict(state)
    with pytest.raises(RuntimeError, match="size mismatch for scale"):
        net.load_state_dict({"scale": tandem.ones(1)}, strict=False)


def test_older_batch_norm_files_have_no_count():
    norm = nn.BatchNorm1d(2)
    state = {key: x + 1 for key, x in norm.state_dict().items() if key != "num_batches_tracked"}
    norm.load_state_dict(state)
    assert (norm.running_var.tolist(), norm.num_batches_tracked.item()) == ([2, 2], 0)


def test_state_hooks_and_extra_state():
    class Versioned(nn.Linear):
        def get_extra_state(self):
            return "v1"

        def set_extra_state(self, state):
            self.seen = state

    layer = Versioned(1, 1)
    layer.register_state_dict_post_hook(lambda m, s, *_: s.update(b=s.pop("bias")))
    layer.register_load_state_dict_pre_hook(lambda m, s, *_: s.update(bias=s.pop("b"), odd=1))
    layer.register_load_state_dict_post_hook(lambda m, keys: keys.unexpected_keys.remove("odd"))
    state = layer.state_dict()
    assert list(state) == ["weight", "_extra_state", "b"]
    layer.load_state_dict(state)
    assert layer.seen == "v1"


def test_conversion_keeps_parameters_and_integer_types():
    net = Net()
    scale = net.scale
    net(tandem.randn(4, 2)).sum().backward()
    assert net.to("cpu", tandem.float64, non_blocking=True) is net and net.scale is scale
    assert scale.dtype == scale.grad.dtype == net.cache.dtype == tandem.float64
    assert net.half().scale.dtype == tandem.float16 and net.count.dtype == tandem.int64
    assert net.to(memory_format=tandem.channels_last).scale is scale
    with pytest.raises(TypeError):
        net.to(tandem.int64)
    net.zero_grad(set_to_none=False)
    assert scale.grad.tolist() == [0, 0, 0]
    net.zero_grad()
    assert scale.grad is None


def test_modes_and_apply_reach_descendants():
    net, seen = Net().eval().requires_grad_(False), []
    net.apply(lambda module: seen.append((type(module).__name__, module.training)))
    assert seen == [(name, False) for name in ("Linear", "BatchNorm1d", "Sequential", "Net")]
    assert not any(p.requires_grad for p in net.parameters())


def test_forward_hooks_edit_calls_until_removed():
    class Add(nn.Module):
        def forward(self, x, y=0):
            return x + y

    add = Add()
    with (
        add.register_forward_pre_hook(lambda m, args: args[0] * 2),
        add.register_forward_pre_hook(
            lambda m, a, k: ((a[0] + 1,), {"y": 10}), prepend=True, with_kwargs=True
        ),
        add.register_forward_hook(lambda m, a, k, result: result * k["y"], with_kwargs=True),
    ):
        assert add(1) == copy.deepcopy(add)(1) == 140
    assert add(1) == 1
    seen = []
    add.register_forward_hook(lambda m, args, result: seen.append(result), always_call=True)
    with pytest.raises(TypeError):
        add("a")
    assert seen == [None]


def test_backward_hooks_replace_gradients():
    layer, x = nn.Identity(), tandem.ones(1, requires_grad=True)
    layer.register_full_backward_pre_hook(lambda m, outputs: (outputs[0] * 2,))
    layer.register_full_backward_hook(lambda m, inputs, outputs: (inputs[0] + 5 * outputs[0],))
    layer(x).sum().backward()
    assert x.grad.item() == 12


def test_a_compiled_module_keeps_its_hooks_and_copies():
    net, x = Net(), tandem.randn(4, 2)
    expected = net(x, shift=1) * 2
    net.register_forward_hook(lambda m, args, result: result * 2)
    net.compile()
    assert tandem.allclose(net(x, shift=1), expected, atol=1e-4)
    assert tandem.allclose(copy.deepcopy(net)(x, shift=1), expected, atol=1e-4)


def test_pickling_and_the_paths_that_pickles_name():
    net, x = Net().eval(), tandem.randn(4, 2)
    twin = pickle.loads(pickle.dumps(net))
    assert isinstance(twin.scale, nn.Parameter) and tandem.equal(twin(x), net(x))
    assert nn.Conv2d.__module__ == "tandem.nn.modules.conv"
    assert issubclass(
        nn.BatchNorm2d, importlib.import_module("tandem.nn.modules.batchnorm")._BatchNorm
    )


def test_lists():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.GELU()
    chain = nn.Sequential(OrderedDict(first=a, second=b))
    assert names(chain[1:].named_children()) == ["second"] and chain[-1] is chain.second
    modules = nn.ModuleList([a]) + nn.ModuleList([b])
    modules.insert(0, c)
    modules += [c]
    assert modules.pop(1) is a and list(modules) == [c, b, c]
    assert list(modules._modules) == ["0", "1", "2"]
    parameters = nn.ParameterList([tandem.ones(1)]).append(tandem.ones(2))
    assert list(parameters.state_dict()) == ["0", "1"] and parameters[-1].requires_grad


def test_dicts():
    modules = nn.ModuleDict({"b": nn.ReLU(), "a": (tanh := nn.Tanh())})
    assert list(modules.keys()) == ["b", "a"] and modules.a is tanh and "a" in modules
    assert modules.pop("a") is tanh and len(modules) == 1 and "a" not in modules
    parameters = nn.ParameterDict({"b": tandem.ones(1), "a": tandem.ones(2)})
    assert names(parameters.items()) == names(parameters.named_parameters()) == ["a", "b"]


def test_inplace_writes_its_input():
    x = tandem.tensor([-1.0, 2.0])
    view = x[:1]
    assert nn.LeakyReLU(0.5, inplace=True)(x) is x and view.item() == -0.5
    assert nn.Dropout(1.0, inplace=True).eval()(x).tolist() == [-0.5, 2]
    assert nn.Dropout(1.0, inplace=True)(x) is x and x.tolist() == [0, 0]


def test_random_layers_draw_whole_channels_and_classes():
    tandem.manual_seed(0)
    kept = nn.Dropout1d()(tandem.ones(200, 3))
    assert {tuple(row) for row in kept.tolist()} == {(0, 0, 0), (2, 2, 2)}
    logits = tandem.tensor([0.2, 0.8]).log().expand(4000, 2)
    assert F.gumbel_softmax(logits, hard=True).mean(0).tolist() == pytest.approx(
        [0.2, 0.8], abs=0.03
    )


def test_an_initialiser_takes_a_generator():
    def draw():
        weight = nn.Parameter(tandem.zeros(2, 2))
        generator = tandem.Generator().manual_seed(1)
        assert nn.init.kaiming_normal_(weight, generator=generator) is weight
        return weight.tolist()

    assert draw() == draw() != [[0, 0], [0, 0]]


@pytest.mark.parametrize("kind", ["weight_norm", "spectral_norm"])
def test_removing_a_weight_hook_keeps_the_function(kind):
    layer, x = getattr(nn.utils, kind)(nn.Linear(2, 3)).eval(), tandem.randn(2)
    expected = layer(x)
    getattr(nn.utils, f"remove_{kind}")(layer)
    assert sorted(layer.state_dict()) == ["bias", "weight"] and tandem.equal(layer(x), expected)


def test_a_new_spectral_norm_can_be_initialised_and_copied():
    layer = nn.utils.spectral_norm(nn.Linear(1, 2))
    nn.init.constant_(layer.weight, 3)
    assert copy.deepcopy(layer).weight_orig.tolist() == [[3], [3]]


def test_parameters_as_one_vector():
    layer = nn.Conv2d(2, 1, 2)
    nn.utils.vector_to_parameters(tandem.arange(9.0), layer.parameters())
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == list(range(9))
    assert layer.bias.item() == 8


@pytest.mark.parametrize(
    "name, action",
    [
        ("CTCLoss", lambda x: nn.CTCLoss),
        ("ctc_loss", lambda x: F.ctc_loss),
        ("divisor_override", lambda x: F.avg_pool2d(x, 2, divisor_override=1)),
        ("antialias", lambda x: F.interpolate(x, 2, mode="bilinear", antialias=True)),
        ("nearest-exact", lambda x: F.interpolate(x, 2, mode="nearest-exact")),
        ("max_norm", lambda x: nn.Embedding(2, 2, max_norm=1.0)(x.long())),
        ("register_backward_hook", lambda x: nn.ReLU().register_backward_hook(print)),
    ],
)
def test_what_is_missing_is_named(name, action):
    with pytest.raises((AttributeError, NotImplementedError, ValueError), match=name):
        action(tandem.ones(1, 1, 4, 4))


def test_max_pooling_with_a_dilation_and_indices():
    x = tandem.tensor([[[1.0, 5, 2, 4, 3]]])
    values, indices = nn.MaxPool1d(2, 1, dilation=2, return_indices=True)(x)
    assert (values.tolist(), indices.tolist()) == ([[[2, 5, 3]]], [[[2, 1, 4]]])
    values, indices = nn.AdaptiveMaxPool1d(2, return_indices=True)(x)
    assert (values.tolist(), indices.tolist()) == ([[[5, 4]]], [[[1, 3]]])


def test_a_model_is_built_without_memory_and_takes_its_weights_without_a_copy():
    with tandem.device("meta"):
        huge, net = nn.Linear(1 << 20, 1 << 20), nn.Linear(2, 3, dtype=tandem.bfloat16)
    assert huge.weight.is_meta and huge.weight.shape == (1 << 20, 1 << 20)
    with pytest.raises(RuntimeError, match="meta"):
        net.bias[0].item()
    state = nn.Linear(2, 3).bfloat16().state_dict()
    net.load_state_dict(state, assign=True)
    assert net.weight.data_ptr() == state["weight"].data_ptr() and net.weight.requires_grad
    assert nn.BatchNorm1d(2, device="meta").to_empty(device="cpu").running_mean.device.type == "cpu"
