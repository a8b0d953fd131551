"""TensorBoard's logs and ONNX. The C++ tests check the contents of the files."""

import struct

import numpy as np
import pytest
import tandem
from tandem import nn
from tandem.utils.tensorboard import SummaryWriter


def test_each_kind_of_entry_reaches_the_log(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("a/scalar", np.array([2.5]), np.int64(3))
        writer.add_scalar(tag="a/named", scalar_value=tandem.tensor(1.0, requires_grad=True))
        writer.add_text("a/text", "words")
        writer.add_histogram("a/histogram", np.arange(9), 1, bins=3)
        writer.add_image("a/image", np.ones((4, 4, 3)), dataformats="HWC")
        writer.add_images("a/images", tandem.ones(2, 3, 4, 4))
        writer.add_audio("a/audio", tandem.zeros(9), sample_rate=8000)
        writer.add_scalars("a/many", {"x": 1, "y": 2}, 0)
        with pytest.raises(TypeError, match="walltime"):
            writer.add_scalar("a/scalar", 1, walltime=5)
    [log] = [path.read_bytes() for path in tmp_path.glob("events*")]
    assert log.count(b"a/") >= 7 and struct.pack("<f", 2.5) in log and log.count(b"PNG") == 2
    assert sorted(path.parent.name for path in tmp_path.glob("*/events*")) == [
        "a_many_x",
        "a_many_y",
    ]
    writer.add_scalar("after/closing", 1)
    assert any(b"after/closing" in path.read_bytes() for path in tmp_path.glob("events*"))


def test_onnx_export(tmp_path):
    model, path = nn.Sequential(nn.Linear(3, 2), nn.Dropout()), tmp_path / "m.onnx"
    names = {"input_names": ["features"], "output_names": ["scores"]}
    tandem.onnx.export(model, tandem.ones(4, 3), path, **names)
    assert b"features" in path.read_bytes() and b"batch" not in path.read_bytes()
    tandem.onnx.export(model, (tandem.ones(4, 3),), path, **names, dynamic_axes={"features": [0]})
    assert b"batch" in path.read_bytes() and model[1].training
    with pytest.raises(RuntimeError, match="width"):
        axes = {"features": {1: "width"}}
        tandem.onnx.export(model, tandem.ones(4, 3), path, **names, dynamic_axes=axes)
    for option in ({"opset_version": 9}, {"training": 2}):
        with pytest.raises(NotImplementedError, match=next(iter(option))):
            tandem.onnx.export(model, tandem.ones(4, 3), path, **names, **option)
