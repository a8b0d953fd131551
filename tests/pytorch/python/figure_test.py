"""A figure in a log. It is here because PyTorch's environment has Matplotlib."""

import io

import numpy as np
from matplotlib import pyplot
from PIL import Image
from tandem.utils.tensorboard import SummaryWriter


def test_a_figure_is_logged_as_its_picture_and_closed(tmp_path):
    figure = pyplot.figure(figsize=(3, 2), dpi=10, facecolor="red")
    with SummaryWriter(tmp_path) as writer:
        writer.add_figure("figure", figure, 1)
    [log] = [path.read_bytes() for path in tmp_path.glob("events*")]
    picture = np.array(Image.open(io.BytesIO(log[log.index(b"\x89PNG") :])))
    assert picture.shape == (20, 30, 3) and (picture == (255, 0, 0)).all()
    assert not pyplot.fignum_exists(figure.number)
