"""Files in both directions between Tandem and PyTorch."""

import io
import pickle
import subprocess
import sys

import pytest
import tandem
import torch

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "bfloat16", "float32", "float64"]
ROUTES = {
    "to_pytorch": (tandem, torch, {}),
    "from_pytorch": (torch, tandem, {}),
    "from_legacy": (torch, tandem, {"_use_new_zipfile_serialization": False}),
}


@pytest.fixture(params=ROUTES)
def route(request, tmp_path):
    writer, reader, options = ROUTES[request.param]

    def send(obj, **how):
        writer.save(obj, tmp_path / "f.pt", **options)
        return reader.load(tmp_path / "f.pt", **how)

    return writer, reader, send


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensors_and_views(route, dtype):
    writer, reader, send = route
    x = writer.arange(24).view(2, 3, 4).to(getattr(writer, dtype))
    sent = [x, x.permute(2, 0, 1), x[1, :, ::2], x[0, 0, 1], x[:, :1].expand(2, 5, 4), x[:0]]
    got = send(sent)
    for ours, theirs in zip(got, sent, strict=True):
        assert ours.dtype == getattr(reader, dtype) and ours.tolist() == theirs.tolist()
        assert tuple(ours.shape) == tuple(theirs.shape)
    assert [t.stride() for t in got[:3]] == [t.stride() for t in sent[:3]]
    got[0].zero_()
    assert not got[2].any()


def test_other_values(route):
    def values(lib):
        return [lib.float16, lib.device("cpu"), lib.Size([2, 3]), {1}, b"\xff", 2j, None, "é"]

    writer, reader, send = route
    got = send(values(writer))
    assert got == values(reader) and type(got[2]) is reader.Size
    (parameter := writer.nn.Parameter(writer.ones(2), requires_grad=False)).note = "kept"
    got = send(parameter)
    assert (type(got), got.requires_grad, got.note) == (reader.nn.Parameter, False, "kept")


def model_of(lib):
    nn = lib.nn
    layers = [nn.Conv1d(2, 4, 1), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 4), nn.LayerNorm(4)]
    return nn.Sequential(*layers, nn.TransformerEncoderLayer(4, 2, 8, 0.0), nn.GRU(4, 3))


def step(lib, model, optimizer):
    optimizer.zero_grad()
    (loss := model(lib.arange(24.0).view(3, 2, 4).sin())[0].square().sum()).backward()
    optimizer.step()
    return loss.item()


@pytest.mark.parametrize("whole", [False, True])
def test_training_goes_on_from_a_checkpoint(route, whole):
    writer, reader, send = route
    writer.manual_seed(0)
    model = model_of(writer)
    optimizer = writer.optim.Adam(model.parameters(), 0.01)
    step(writer, model, optimizer)
    if whole:
        copies = send((model, optimizer), weights_only=False)
    else:
        copies = (copy := model_of(reader)), reader.optim.Adam(copy.parameters())
        for each, state in zip(
            copies, send((model.state_dict(), optimizer.state_dict())), strict=True
        ):
            each.load_state_dict(state)
    for _ in range(3):
        assert step(reader, *copies) == pytest.approx(step(writer, model, optimizer), rel=1e-4)


def test_pytorch_maps_a_file(tmp_path):
    tandem.save([tandem.ones(3, dtype=tandem.uint8), tandem.arange(3.0)], tmp_path / "f.pt")
    _, x = torch.load(tmp_path / "f.pt", mmap=True)
    assert x.tolist() == [0, 1, 2] and x.data_ptr() % 64 == 0


def test_a_plain_pickle_of_pytorchs():
    data = pickle.dumps([torch.arange(6).view(2, 3).t(), torch.nn.Parameter(torch.ones(1))])
    code = "import pickle, sys; print([x.tolist() for x in pickle.load(sys.stdin.buffer)])"
    shown = subprocess.check_output([sys.executable, "-m", "tandem", "-c", code], input=data)
    assert shown == b"[[[0, 3], [1, 4], [2, 5]], [1.0]]\n"


def test_a_legacy_file_that_is_cut_off_is_an_error():
    torch.save(torch.ones(9), file := io.BytesIO(), _use_new_zipfile_serialization=False)
    for length in range(len(file.getvalue())):
        with pytest.raises((RuntimeError, EOFError, pickle.UnpicklingError)):
            tandem.load(io.BytesIO(file.getvalue()[:length]))
