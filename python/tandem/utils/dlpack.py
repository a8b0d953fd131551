"""Shares memory with other libraries."""

from tandem._functional import from_dlpack as from_dlpack
from tandem._functional import to_dlpack as to_dlpack
