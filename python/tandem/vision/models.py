"""Tandem has no pretrained models. Scripts import this module whether or not they use one."""

from tandem._missing import missing_from

__getattr__ = missing_from(__name__)
