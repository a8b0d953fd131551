# The real readers of what nn/export writes.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - onnx=1.22.0
  - onnxruntime=1.26.0=*_cpu
  - tensorboard=2.20.0
  - setuptools<81
  - pillow
  - safetensors
