"""Each names the type that gradients travel in."""

from types import SimpleNamespace

import tandem

allreduce_hook = SimpleNamespace(dtype=None)
fp16_compress_hook = SimpleNamespace(dtype=tandem.float16)
bf16_compress_hook = SimpleNamespace(dtype=tandem.bfloat16)
