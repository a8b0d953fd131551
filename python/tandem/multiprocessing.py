"""Python's `multiprocessing`. A tensor sent to another process is copied, never shared."""

from multiprocessing import *  # noqa: F403
