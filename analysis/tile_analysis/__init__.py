"""Static analysis of Triton kernels. Internal: the public surface is the `tile-lsp` command."""
