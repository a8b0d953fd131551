"""Each layer and loss beside PyTorch's, from the same state."""

import copy
import io
import re
from collections import OrderedDict

import numpy as np
import pytest
import tandem
import torch

pytestmark = pytest.mark.filterwarnings("ignore")
SOUGHT = "weight", "bias", "reset_parameters"  # By the functions that initialise a model.
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape)


def each(texts):
    return re.split(r"[;\n] *", texts)


def signs(*shape):
    return np.sign(normal(*shape))


def given(lib, x):
    """An array as a tensor that requires grad, if it can. So too inside tuples and dicts."""
    if isinstance(x, tuple):
        return tuple(given(lib, y) for y in x)
    if isinstance(x, dict):
        return {key: given(lib, y) for key, y in x.items()}
    if isinstance(x, Fixed):
        return lib.tensor(x.values)
    return lib.tensor(x, requires_grad=x.dtype == np.float64) if isinstance(x, np.ndarray) else x


class Fixed:
    """An input that gets no gradient."""

    def __init__(self, values):
        self.values = values


def leaves(x):
    if isinstance(x, tuple | list):
        return [leaf for y in x for leaf in leaves(y)]
    return [x] if hasattr(x, "requires_grad") else []


def assert_same(ours, theirs):
    assert len(ours) == len(theirs)
    for a, b in zip(ours, theirs, strict=True):
        assert (a is None) == (b is None)
        if a is not None:
            assert (str(a.dtype), tuple(a.shape)) == (str(b.dtype), tuple(b.shape))
            np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), rtol=1e-8, atol=1e-9)


def run(lib, function, inputs):
    """The results of a call, and the gradients of its inputs. A last dict holds keywords."""
    args = given(lib, tuple(inputs))
    args, keywords = (args[:-1], args[-1]) if isinstance(args[-1], dict) else (args, {})
    results = leaves(function(*args, **keywords))
    terms = [
        (y * lib.arange(y.numel(), dtype=y.dtype).sin().reshape(y.shape).add(0.5)).sum()
        for y in results
        if y.requires_grad
    ]
    if terms:
        sum(terms).backward()
    return results + [x.grad for x in leaves(args)]


def build(text):
    """Both libraries' layers, in float64 and with one random state."""
    ours, theirs = (
        eval(text, {**vars(lib.nn), "lib": lib, "OrderedDict": OrderedDict}).double()
        for lib in (tandem, torch)
    )
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for a, b in zip(ours.modules(), theirs.modules(), strict=True):
        assert [hasattr(a, key) for key in SOUGHT] == [hasattr(b, key) for key in SOUGHT]
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter.add_(torch.tensor(normal(*parameter.shape)) * 0.2)
    ours.load_state_dict({k: tandem.tensor(x.numpy()) for k, x in theirs.state_dict().items()})
    return ours, theirs


def assert_alike(ours, theirs, inputs):
    assert_same(run(tandem, ours, inputs), run(torch, theirs, inputs))
    assert_same([p.grad for p in ours.parameters()], [p.grad for p in theirs.parameters()])
    assert_same(list(ours.state_dict().values()), list(theirs.state_dict().values()))


ROWS, LINE, IMAGE, VOLUME = (
    normal(5, 4) * 3,
    normal(3, 4, 9),
    normal(2, 4, 6, 7),
    normal(2, 4, 5, 6, 7),
)
STEPS, MEMORY, LABELS = normal(5, 3, 4), normal(6, 3, 4), np.array([0, 3, 1, 1, 2])
CAUSAL, PADDING = np.triu(np.ones((5, 5), bool), 1), np.arange(5) >= np.array([[5], [2], [4]])
SHARES, WEIGHTS = rng.uniform(0.1, 0.9, (5, 4)), "lib.tensor([1.0, 2.0, 0.5, 3.0])"

# Each line is a layer, and all of a group take the same inputs.
GROUPS = [
    (
        """Sigmoid(); Tanh(); LogSigmoid(); Softsign(); ReLU(); ReLU6(); SELU(); SiLU(); Mish()
        Hardswish(); ELU(0.5); CELU(2.0); CELU(-1.5); LeakyReLU(0.2); GELU(); GLU()
        Hardtanh(-2.0, 0.5); Threshold(0.5, -1.0); Softplus(); Softplus(2.0, 1.5); GELU('tanh')
        Softmax(0); Softmax(); LogSoftmax(1); PReLU(); PReLU(4, 0.1); Identity(3, x=1); Linear(4, 3)
        Linear(4, 3, False); BatchNorm1d(4); LayerNorm(4); LayerNorm(4, bias=False); RMSNorm(4)
        Sequential(Linear(4, 4), ReLU(True), Linear(4, 4), LeakyReLU(0.1, True))
        Sequential(OrderedDict(a=Linear(4, 2), b=Tanh())); Dropout(0.0); Unflatten(1, (2, 2))
        RNNCell(4, 3); RNNCell(4, 3, False, 'relu'); GRUCell(4, 3); LSTMCell(4, 3); LSTM(4, 3)
        DataParallel(Linear(4, 2)); utils.weight_norm(Linear(4, 3))
        utils.weight_norm(Linear(4, 3), dim=None); utils.spectral_norm(Linear(4, 3))""",
        [ROWS],
    ),
    (
        """Conv1d(4, 6, 3, 2, 1); Conv1d(4, 6, 4, padding='same', dilation=2, groups=2)
        Conv1d(4, 2, 3, padding=2, padding_mode='circular'); ConvTranspose1d(4, 6, 3, 2, 1, 1, 2)
        BatchNorm1d(4, momentum=None); InstanceNorm1d(4, affine=True); MaxPool1d(2); AvgPool1d(2)
        MaxPool1d(3, 2, 1, ceil_mode=True); AvgPool1d(4, 3, 1, True, False); AdaptiveAvgPool1d(4)
        AdaptiveMaxPool1d(2); ZeroPad1d(2); ConstantPad1d((1, 2), 3.0); ReflectionPad1d(2)
        ReplicationPad1d((0, 2)); CircularPad1d(1); Upsample(scale_factor=1.7); Flatten()
        Upsample(5, mode='linear'); Upsample(scale_factor=2.5, mode='linear', align_corners=True)
        Upsample(4, mode='area'); LocalResponseNorm(2, 0.5); Fold((4, 4), 2); Dropout1d(0.0)
        InstanceNorm2d(3); Fold((2, 2), (2, 1), padding=(1, 2), stride=(1, 2))""",
        [LINE],
    ),
    (
        """Conv2d(4, 6, 3); Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2, False)
        Conv2d(4, 4, 2, padding='same'); Conv2d(4, 2, 3, padding='valid')
        ConvTranspose2d(4, 2, 4, 2, 1); ConvTranspose2d(4, 6, 3, 2, 1, 1, 2, False, 2)
        Conv2d(4, 2, 3, padding=1, padding_mode='reflect')
        BatchNorm2d(4); BatchNorm2d(4, 0.8); BatchNorm2d(4, affine=False, track_running_stats=False)
        BatchNorm2d(4, bias=False); InstanceNorm2d(4); InstanceNorm2d(4, 1e-3, 0.3, True, True)
        GroupNorm(2, 4); GroupNorm(4, 4, affine=False); LayerNorm([6, 7]); LocalResponseNorm(3, 0.5)
        MaxPool2d(2); MaxPool2d((3, 2), 2, 1, ceil_mode=True); AvgPool2d(3, 2, 1); AvgPool2d(2)
        AvgPool2d(3, 2, 1, True); AvgPool2d(3, 2, 1, False, False); AdaptiveAvgPool2d(1)
        AdaptiveAvgPool2d((None, 3)); AdaptiveMaxPool2d((2, 3)); ZeroPad2d((1, 0, 2, 0))
        ConstantPad2d(1, 2.0); ReflectionPad2d(3); ReplicationPad2d(1); CircularPad2d(2)
        Upsample(scale_factor=2.0); Upsample(scale_factor=(1.5, 2.3), mode='bilinear')
        Upsample((3, 9), mode='bicubic'); Upsample((4, 3), mode='area'); UpsamplingNearest2d(9)
        Upsample(None, 1.3, 'bilinear', False, True); UpsamplingBilinear2d(scale_factor=2.0)
        PixelShuffle(2); Sequential(ZeroPad2d((0, 1, 0, 0)), PixelUnshuffle(2)); Unfold(3, 1, 1, 2)
        Flatten(0, 2); Dropout2d(0.0); PReLU(4); utils.weight_norm(Conv2d(4, 2, 3))
        utils.spectral_norm(Conv2d(4, 2, 3)); utils.spectral_norm(ConvTranspose2d(4, 2, 3))""",
        [IMAGE],
    ),
    (
        """Conv3d(4, 2, 3, padding=1); Conv3d(4, 2, (2, 3, 1), (2, 1, 2), groups=2); BatchNorm3d(4)
        InstanceNorm3d(4); MaxPool3d(2); MaxPool3d((3, 2, 2), 2, 1, ceil_mode=True); AvgPool3d(2)
        AvgPool3d(3, (1, 2, 2), 1, True, False); AdaptiveAvgPool3d((2, None, 3)); ZeroPad3d(1)
        AdaptiveMaxPool3d(2); ReflectionPad3d(1); ReplicationPad3d((1, 0, 2, 1, 0, 3))
        Upsample(scale_factor=2.0); Upsample((3, 8, 4), mode='trilinear'); Upsample(2, mode='area')
        Dropout3d(0.0)""",
        [VOLUME],
    ),
    (
        """RNN(4, 3); RNN(4, 3, 2, 'relu', False, True); GRU(4, 3, 2, bidirectional=True)
        LSTM(4, 6, 2, batch_first=True); LSTM(4, 6, 2, bidirectional=True, proj_size=2)
        TransformerEncoderLayer(4, 2, 8, 0.0)
        TransformerEncoderLayer(4, 2, 8, 0.0, 'gelu', 1e-3, True, True, False)""",
        [STEPS],
    ),
    ("GRU(4, 2); RNN(4, 2)", [STEPS, normal(1, 3, 2)]),
    ("LSTM(4, 2)", [STEPS, (normal(1, 3, 2), normal(1, 3, 2))]),
    ("LSTMCell(4, 2)", [ROWS, (normal(5, 2), normal(5, 2))]),
    ("Embedding(4, 3); Embedding(4, 3, -3); Embedding.from_pretrained(lib.eye(4))", [LABELS]),
    (
        """Bilinear(4, 4, 3); CosineSimilarity(); PairwiseDistance()
        PairwiseDistance(1.0, 0.1, True)""",
        [ROWS, SHARES],
    ),
    (
        """MultiheadAttention(4, 2); MultiheadAttention(4, 2, 0.0, False)
        MultiheadAttention(4, 1, add_bias_kv=True, add_zero_attn=True)""",
        [STEPS, STEPS + 1, STEPS * 2, PADDING, True, CAUSAL, False],
    ),
    (
        "MultiheadAttention(4, 2, kdim=2, vdim=3, batch_first=True)",
        [STEPS, normal(5, 6, 2), normal(5, 6, 3)],
    ),
    (
        "TransformerEncoder(TransformerEncoderLayer(4, 2, 8, 0.0), 2, LayerNorm(4))",
        [STEPS, CAUSAL, PADDING],
    ),
    (
        """TransformerDecoderLayer(4, 2, 8, 0.0, norm_first=True)
        TransformerDecoder(TransformerDecoderLayer(4, 2, 8, 0.0), 2)""",
        [STEPS, MEMORY, {"tgt_mask": CAUSAL, "tgt_key_padding_mask": PADDING}],
    ),
    (
        "Transformer(4, 2, 1, 2, 8, 0.0)",
        [MEMORY, STEPS, {"tgt_mask": CAUSAL, "tgt_is_causal": True}],
    ),
    (
        f"""L1Loss(); MSELoss(); MSELoss(False); MSELoss(reduce=False); MSELoss(reduction='sum')
        SmoothL1Loss(beta=0.5); HuberLoss('none', 2.0); KLDivLoss(reduction='batchmean')
        KLDivLoss(log_target=True); BCEWithLogitsLoss(); CrossEntropyLoss(label_smoothing=0.1)
        BCEWithLogitsLoss({WEIGHTS}, pos_weight={WEIGHTS})""",
        [ROWS, SHARES],
    ),
    (f"BCELoss(); BCELoss({WEIGHTS}, reduction='none')", [SHARES, SHARES[::-1].copy()]),
    (
        f"""NLLLoss(); NLLLoss({WEIGHTS}, ignore_index=1); CrossEntropyLoss()
        CrossEntropyLoss({WEIGHTS}, False, 3, label_smoothing=0.2)""",
        [ROWS, LABELS],
    ),
    ("SoftMarginLoss(); HingeEmbeddingLoss(2.0)", [ROWS, Fixed(signs(5, 4))]),
    ("MarginRankingLoss(0.5, reduction='none')", [ROWS, SHARES, Fixed(signs(5, 4))]),
    ("MarginRankingLoss()", [ROWS, ROWS, Fixed(signs(5, 4))]),
    ("CosineEmbeddingLoss(-0.3)", [ROWS, SHARES, Fixed(np.array([1.0, -1, -1, 1, -1]))]),
    ("TripletMarginLoss(); TripletMarginLoss(2.0, 1.0, swap=True)", [ROWS, SHARES, normal(5, 4)]),
    ("GaussianNLLLoss(); GaussianNLLLoss(full=True, eps=0.5)", [ROWS, normal(5, 4), SHARES]),
    ("GaussianNLLLoss(reduction='sum')", [ROWS, normal(5, 4), SHARES[:, 0].copy()]),
]
CASES = [(text, inputs) for texts, inputs in GROUPS for text in each(texts)]
each_layer = pytest.mark.parametrize("text, inputs", CASES, ids=[text for text, _ in CASES])


@each_layer
def test_training_twice_and_then_evaluating(text, inputs):
    ours, theirs = build(text)
    for training in (True, True, False):
        assert_alike(ours.train(training), theirs.train(training), inputs)


@each_layer
def test_whole_layers_pickle_in_both_directions(text, inputs):
    if "utils." in text:  # Their weight has a history, which neither library pickles.
        with torch.no_grad(), tandem.no_grad():
            ours, theirs = build(text)
    else:
        ours, theirs = build(text)
    from_ours, from_theirs = io.BytesIO(), io.BytesIO()
    tandem.save(copy.deepcopy(ours), from_ours)
    torch.save(theirs, from_theirs)
    from_ours.seek(0), from_theirs.seek(0)
    if "spectral_norm" not in text:  # Tandem lacks the classes of PyTorch's state hooks for it.
        ours = tandem.load(from_theirs, weights_only=False)
    theirs = torch.load(from_ours, weights_only=False)
    assert_alike(ours, theirs, inputs)


@pytest.mark.parametrize(
    "text",
    """Sequential(Conv2d(4, 6, 3, 2, 1, bias=False), BatchNorm2d(6), ReLU(True), MaxPool2d(2))
    Sequential(Flatten(), AvgPool2d(2), Softmax(1), InstanceNorm2d(2), AdaptiveAvgPool2d(1))
    ModuleDict({'a': ModuleList([Linear(1, 2), Linear(1, 2), GELU()]), 'b': Dropout(0.1)})
    Sequential(Embedding(4, 3), Embedding(4, 3, 0), LayerNorm(3), LeakyReLU(0.2), ReLU(), Tanh())
    Sequential(LSTM(4, 6, 2, batch_first=True, dropout=0.5), GRUCell(1, 2, False), MSELoss())
    Sequential(Upsample(scale_factor=2.0), ZeroPad2d(1), GroupNorm(2, 4), ConvTranspose2d(1, 1, 3))
    """.strip().splitlines(),
)
def test_repr(text):
    ours, theirs = build(text.strip())
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize("text", ["LSTM(4, 2, 2, bidirectional=True)", "GRU(4, 2, 4)"])
@pytest.mark.parametrize("lengths", [[5, 3, 1], [2, 4, 3]])
def test_packed_sequences(text, lengths):
    def through(lib, layer):
        def call(x, h):
            rnn = lib.nn.utils.rnn
            packed = rnn.pack_padded_sequence(x, lengths, enforce_sorted=lengths[0] == 5)
            output, last = layer(packed, (h, h * 2) if "LSTM" in text else h)
            return packed, output, last, rnn.pad_packed_sequence(output, True, -1.0, 6)

        return run(lib, call, [STEPS, state]) + [p.grad for p in layer.parameters()]

    state, (ours, theirs) = normal(4, 3, 2), build(text)
    assert_same(through(tandem, ours), through(torch, theirs))


@pytest.mark.parametrize(
    "text",
    each("""F.normalize(x, 1, 2); F.one_hot(x.argmax(1)); F.softmax(x, dim=1, dtype=lib.float64)
    F.pad(x, (1, -1, 0, 2), value=3); F.conv2d(x, x[:, :, :2, :2], None, [2], 1)
    F.grid_sample(x, x[..., :2], padding_mode='border', align_corners=None)
    F.affine_grid(x[:, 0, :2, :3], (2, 1, 3, 4)); F.relu(x * 2, inplace=True)
    F.scaled_dot_product_attention(x, x * 2, x, is_causal=True); F.mse_loss(x, x * 2, False)
    F.elu(x * 2, inplace=True); nn.Hardsigmoid()(x.detach() * 3)
    F.interpolate(x, size=x.shape[:2], mode='bilinear', align_corners=False, antialias=False)
    F.conv_transpose2d(x, x.transpose(0, 1), stride=2); F.cross_entropy(x, x.argmin(1))
    nn.utils.rnn.pad_sequence([x[0], x[1, :2]], True, 2.0, 'left')
    nn.utils.rnn.pack_sequence([x[0, :1], x[1, :3]], enforce_sorted=False)
    nn.utils.parameters_to_vector([x, x[0]]); nn.Transformer.generate_square_subsequent_mask(3)
    nn.ConvTranspose2d(4, 1, 3, 2).double()(x, output_size=[14, 15]) * 0"""),
)
def test_functions(text):
    def through(lib):
        scope = {"lib": lib, "nn": lib.nn, "F": lib.nn.functional}
        return run(lib, eval(f"lambda x: {text}", scope), [IMAGE])

    assert_same(through(tandem), through(torch))


@pytest.mark.parametrize(
    "text",
    each("""Linear(90, 200); Bilinear(20, 30, 200); Conv2d(20, 200, 3, groups=2)
    Embedding(90, 90, 1)
    ConvTranspose2d(20, 200, 3); LSTM(50, 60); GRUCell(50, 90); BatchNorm1d(3); PReLU(2)
    MultiheadAttention(200, 2, add_bias_kv=True); Transformer(200, 2, 1, 1, 200)"""),
)
def test_initial_values_have_the_same_spread(text):
    tandem.manual_seed(0), torch.manual_seed(0)
    ours, theirs = (eval(text, vars(lib.nn).copy()).state_dict() for lib in (tandem, torch))
    for key, value in theirs.items():
        a, b = np.square(ours[key].numpy()).mean(), np.square(value.numpy()).mean()
        assert a == pytest.approx(b, rel=8 / np.sqrt(value.numel())), key


@pytest.mark.parametrize(
    "call",
    each("""uniform_(w, -1, 3); normal_(w, 1, std=2); trunc_normal_(w, std=2.0)
    xavier_uniform_(w, 2); xavier_normal_(w); kaiming_uniform_(w, 0.5)
    kaiming_normal_(w, mode='fan_out', nonlinearity='selu')
    orthogonal_(w, calculate_gain('tanh')); constant_(w, calculate_gain('leaky_relu', 0.3))
    ones_(w); eye_(w[:, :, 0])"""),
)
def test_initialisers(call):
    def moments(lib):
        lib.manual_seed(0)
        w = eval(call, {**vars(lib.nn.init), "w": lib.zeros(200, 100, 5)}).numpy()
        return float(w.mean()), float(w.std())

    ours, theirs = moments(tandem), moments(torch)
    assert ours == pytest.approx(theirs, abs=0.02 * theirs[1] + 1e-6)


@pytest.mark.parametrize("needs_grad", [True, False])
def test_backward_hooks_see_and_replace_the_same_gradients(needs_grad):
    def through(lib, layer):
        seen = []

        def hook(module, grad_input, grad_output):
            seen.extend([*grad_input, *grad_output])
            return (grad_input[0] * 3, grad_input[1]) if needs_grad else None

        layer.register_full_backward_pre_hook(lambda module, grads: (grads[0] * 2,))
        layer.register_full_backward_hook(hook)
        inputs = [ROWS if needs_grad else Fixed(ROWS), Fixed(SHARES)]
        return run(lib, layer, inputs) + seen + [layer.weight.grad]

    ours, theirs = build("Bilinear(4, 4, 3)")
    assert_same(through(tandem, ours), through(torch, theirs))


@pytest.mark.parametrize(
    "call", ["clip_grad_norm_(p, 0.5)", "clip_grad_norm_(p, 1, 'inf')", "clip_grad_value_(p, 0.5)"]
)
def test_clipping(call):
    def through(lib, layer):
        run(lib, layer, [ROWS])
        norm = eval(call, {**vars(lib.nn.utils), "p": layer.parameters()})
        return [norm, layer.weight.grad, layer.bias.grad]

    ours, theirs = build("Linear(4, 3)")
    assert_same(through(tandem, ours), through(torch, theirs))
