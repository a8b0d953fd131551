channels:
  - conda-forge
dependencies:
  - jax=0.10.2
  - jaxlib=*=cpu*
