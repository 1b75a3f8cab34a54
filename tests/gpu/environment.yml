# What the GPU bundle is built against, and what the machine that runs it must have.
name: pg_annotate-pytorch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - torch==2.11.0
      - torchvision==0.26.0
      - timm
