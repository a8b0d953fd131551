"""Writes logs for TensorBoard, which need not be installed."""

import os
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import tandem
from tandem import _C


def _adder(log: Any, value_name: str, **defaults: Any) -> Any:
    """A method (tag, value, global_step, **options), whose value may be given as `value_name`."""

    def add(self: Any, tag: str, value: Any = None, global_step: Any = None, **named: Any) -> None:
        value = named.pop(value_name, value)
        value = value if isinstance(value, str) else tandem.as_tensor(value)
        log(self._log(self.log_dir), tag, value, int(global_step or 0), **defaults | named)

    return add


@dataclass(eq=False)
class SummaryWriter(AbstractContextManager["SummaryWriter"]):
    """Logs to the folder `log_dir`. Each call has written to the file when it returns."""

    log_dir: Any = None
    comment: str = ""
    purge_step: int | None = None
    max_queue: int = 10
    flush_secs: float = 120

    def __post_init__(self) -> None:
        default = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{os.uname().nodename}{self.comment}"
        self.log_dir = os.fspath(self.log_dir or default)
        self._logs = {self.log_dir: _C._open_log(self.log_dir, self.purge_step)}

    def _log(self, folder: str) -> Any:
        return self._logs.get(folder) or self._logs.setdefault(folder, _C._open_log(folder, None))

    add_scalar = _adder(_C._add_scalar, "scalar_value")
    add_text = _adder(_C._add_text, "text_string")
    add_histogram = _adder(_C._add_histogram, "values")
    add_audio = _adder(_C._add_audio, "snd_tensor")
    add_image = _adder(_C._add_image, "img_tensor", dataformats="CHW")
    add_images = _adder(_C._add_image, "img_tensor", dataformats="NCHW")

    def add_figure(self, tag: str, figure: Any, global_step: Any = None, close: Any = True) -> None:
        """Logs one figure of Matplotlib's as a picture."""
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        pixels, (width, height) = FigureCanvasAgg(figure).print_to_buffer()
        picture = tandem.frombuffer(bytearray(pixels), dtype=tandem.uint8).view(height, width, 4)
        self.add_image(tag, picture[..., :3], global_step, dataformats="HWC")
        if close:
            pyplot.close(figure)

    def add_scalars(self, main_tag: str, tag_scalar_dict: Any, global_step: Any = None) -> None:
        """Logs several numbers to one chart, each in a folder of its own."""
        for tag, value in tag_scalar_dict.items():
            log = self._log(f"{self.log_dir}/{main_tag.replace('/', '_')}_{tag}")
            _C._add_scalar(log, main_tag, tandem.as_tensor(value), int(global_step or 0))

    def flush(self) -> None:
        """Waits until the disk has the log."""
        for log in self._logs.values():
            _C._flush_log(log)

    def close(self, *_: object) -> None:
        """Closes the files. Logging again opens a new one."""
        self.flush()
        self._logs.clear()

    __exit__ = close
