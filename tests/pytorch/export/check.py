"""Has ONNX's checker, ONNX Runtime and TensorBoard read what write.cc writes."""

import argparse
import io
import re
import signal
import subprocess
import sys
import tempfile
import wave
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

# Absolute for the models. For an op it is relative too, as some give thousands.
TOLERANCE = 1e-4

# How many Conv, ConvTranspose and MatMul nodes each model must have.
PRODUCTS = {
    "dcgan": (0, 3, 0),
    "resnet18": (20, 0, 1),
    "pix2pix": (11, 1, 0),
    "gpt": (0, 0, 25),
    "ppo": (0, 0, 6),
}

# The refusals that docs/deploying.md lists. Each names the op.
REFUSALS = {
    "fixed": r"\w+\(\) needs values|\w+ draws random numbers",
    "types": r"\w+\(\) needs values|\w+ draws random numbers|\w+ (can|cannot) be exported",
    "free": r"the batch size cannot be left free, because "
    r"(.* from \w+ on|a size or a number in \w+|a batch of \d+ fails with '\w+"
    r"|output \d+ is .* for a batch of)",
    "threshold": "the batch size cannot be left free",
}


def run_model(stem, relative):
    """Returns the largest error of ONNX Runtime's results, and raises if one is wrong."""
    onnx.checker.check_model(f"{stem}.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(f"{stem}.onnx", options)
    values = load_file(f"{stem}.safetensors")
    worst = 0
    for run in sorted({key.split(".")[0] for key in values}):
        feed = {x.name: values[f"{run}.input.{i}"] for i, x in enumerate(session.get_inputs())}
        for i, got in enumerate(session.run(None, feed)):
            expected = values[f"{run}.output.{i}"]
            np.testing.assert_allclose(got, expected, relative, TOLERANCE, strict=True)
            finite = np.isfinite(expected)
            errors = np.abs(got[finite].astype(float) - expected[finite])
            worst = max(worst, errors.max(initial=0))
    return worst


def check_export(folder, group, name, outcome, detail):
    if outcome == "refused":
        assert group in REFUSALS and re.match(f"export_onnx: ({REFUSALS[group]})", detail), detail
    elif group == "model":
        error = run_model(folder / detail, relative=0)
        counts = Counter(node.op_type for node in onnx.load(folder / f"{detail}.onnx").graph.node)
        assert (counts["Conv"], counts["ConvTranspose"], counts["MatMul"]) == PRODUCTS[name], counts
        print(f"{name}: {counts.total()} nodes, largest error {error:.1e} at batches of 1 and 5")
    else:
        run_model(folder / detail, relative=0 if group == "sizes" else TOLERANCE)


def check_log(folder):
    # A record that a power cut tore must not hide those before it.
    with max(folder.iterdir()).open("ab") as file:
        file.write(b"\x20\0\0")
    log = EventAccumulator(str(folder)).Reload()

    def only(tag, plugin):
        assert log.SummaryMetadata(tag).plugin_data.plugin_name == plugin
        (event,) = log.Tensors(tag)
        assert event.step == 6
        return make_ndarray(event.tensor_proto)

    def pixels(tag):
        return np.asarray(Image.open(io.BytesIO(only(tag, "images")[2])))

    curve = [(e.step, make_ndarray(e.tensor_proto).item()) for e in log.Tensors("loss/été")]
    assert curve == [(0, 10), (1, 9), (2, 8), (3, 7), (4, 6), (5, 0.5), (6, 0.25)], curve

    assert np.array_equal(pixels("colour"), np.arange(24).reshape(3, 2, 4).transpose(1, 2, 0))
    assert np.array_equal(pixels("alpha"), np.arange(24).reshape(4, 2, 3).transpose(1, 2, 0))
    assert np.array_equal(pixels("grey alpha"), np.arange(12).reshape(2, 3, 2))
    assert pixels("grey").tolist() == [[0, 63, 127], [191, 255, 255]]
    assert np.array_equal(pixels("batch"), np.pad(np.arange(60), (0, 36)).reshape(2, 16, 3))

    counts, edges = np.histogram(np.arange(100) ** 2, 10)
    expected = np.stack([edges[:-1], edges[1:], counts], 1)
    np.testing.assert_allclose(only("squares", "histograms"), expected, 1e-6)

    assert only("note/text_summary", "text").item().decode() == '<b>é</b>\n"x"'

    with wave.open(io.BytesIO(only("ramp", "audio").flat[0])) as sound:
        assert (sound.getframerate(), sound.getnchannels()) == (8000, 1)
        assert np.frombuffer(sound.readframes(9), "<i2").tolist() == [-32767, 0, 16383]
    print("TensorBoard reads the scalars, images, histogram, text and sound of a resumed run")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bazel_bin", type=Path)
    parser.add_argument("--weights", type=Path, help="a ResNet-18's model.safetensors")
    parser.add_argument("--refusals", action="store_true", help="list what was refused")
    arguments = parser.parse_args()
    if not arguments.weights:
        print("ResNet-18 has random weights, as there is no --weights")

    tally = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        command = [arguments.bazel_bin / "tests/pytorch/export/write", folder]
        command += [arguments.weights] if arguments.weights else []
        written = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        assert written.returncode == -signal.SIGKILL, written.stdout[-500:]
        for line in written.stdout.splitlines():
            group, name, outcome, detail = line.split("\t")
            if outcome == "refused" and arguments.refusals:
                print(f"refused ({group}) {name}: {detail}")
            try:
                check_export(folder, group, name, outcome, detail)
            except Exception as error:
                print(f"FAILED ({group}) {name}: {' '.join(str(error).split())[:400]}")
                outcome = "failed"
            tally[group, outcome] += 1
        check_log(folder / "log")

    for group, title in {
        "sizes": "models with several free sizes",
        "layer": "layers",
        "threshold": "branches and slices by the batch size",
        "program": "random programs of views and writes",
        "fixed": "cases of the op table, in their own shapes",
        "free": "those that take other batch sizes",
        "types": "in other types",
    }.items():
        right, refused = tally[group, "written"], tally[group, "refused"]
        print(f"{title}: {right} agree, {refused} refused, {tally[group, 'failed']} failed")
        assert right > 0
    assert tally["model", "written"] + tally["model", "failed"] == len(PRODUCTS)
    return any(outcome == "failed" for _, outcome in +tally)


if __name__ == "__main__":
    sys.exit(main())
