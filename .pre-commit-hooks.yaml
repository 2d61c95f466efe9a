- id: dplint
  name: dplint
  description: Find the PyTorch data-pipeline bugs that do not crash.
  entry: dplint check --force-exclude
  language: python
  types_or: [python, jupyter, yaml, json, toml]
  # dplint uses all cores itself, and parses shared modules once.
  require_serial: true
- id: dplint-fix
  name: dplint fix
  description: Fix the PyTorch data-pipeline bugs that can be fixed safely, and report the rest.
  entry: dplint fix --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
