"""Tandem's Python runs in one process. Programs import these names even when they do too."""

from tandem._missing import unsupported

is_available = is_initialized = lambda: False
init_process_group = destroy_process_group = lambda *_, **__: unsupported("torch.distributed")
