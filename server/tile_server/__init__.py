"""The command and the language server. Internal: the public surface is the `tile-lsp` command."""
