"""Libraries import `hparams` beside `SummaryWriter`, whether or not they call it."""

from tandem._missing import unsupported

hparams = lambda *_, **__: unsupported("utils.tensorboard.summary.hparams")  # noqa: E731
