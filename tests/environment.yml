# Test drivers, references, benchmark peers and linters. None of it is needed to run the product.
name: pg_annotate-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytest
  - psycopg=3
  - psutil
  - playwright-python
  - sqlalchemy=2
  - django
  - pillow
  - scikit-learn
  - pytorch=2.13.*=cpu_*
  - timm=1
  - transformers  # the reference for SigLIP
  - sentencepiece
  - protobuf
  - clang-format=22
  - clang-tools=22
  - clang-22  # for its built-in headers, which clang-tidy needs
  - shellcheck
  - biome=2
  - ruff
  - mypy
  - pip
