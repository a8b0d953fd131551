"""Tandem's Python runs in one process. Programs import this module whether or not they use it."""

from tandem._missing import missing_from

__getattr__ = missing_from(__name__)
