- id: tile-lsp
  name: tile-lsp
  description: Check Triton kernels for errors, races and stray accesses
  entry: tile-lsp check
  language: python
  types: [python]
  require_serial: true # It uses every core by itself.
