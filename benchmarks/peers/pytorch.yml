# PyTorch, with a compiler as new as its own for Inductor, and the chart's library.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pytorch-cpu=2.14.1
  - numpy
  - safetensors
  - setuptools
  - gxx_impl_linux-64=14.4.0
  - sysroot_linux-64=2.28
  - matplotlib-base
