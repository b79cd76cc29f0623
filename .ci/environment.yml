# What .ci/run checks the code with.
name: odeon-lint
channels: [conda-forge]
dependencies:
  - clang=22
  - clang-tools=22
  - mypy
  - ruff
