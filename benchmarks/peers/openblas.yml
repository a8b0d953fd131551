# OpenBLAS, for PyTorch to load in MKL's place. This build shares PyTorch's OpenMP threads.
channels:
  - conda-forge
dependencies:
  - libopenblas=0.3.34=openmp*
