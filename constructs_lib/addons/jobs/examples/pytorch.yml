channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      # The wheel brings its own CUDA and NCCL, so the head node needs no GPU to install it.
      - torch==2.7.1
      - numpy==2.2.6
