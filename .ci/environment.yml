# What .ci/run checks the code with.
name: odeon-lint
channels: [conda-forge]
dependencies:
  - clang-tools=22
  - ruff
