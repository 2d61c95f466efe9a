- id: dplint
  name: dplint
  description: Find the PyTorch data-pipeline bugs that do not crash.
  entry: dplint check --force-exclude
  language: python
  types: [python]
  # dplint uses all cores itself, and parses shared modules once.
  require_serial: true
