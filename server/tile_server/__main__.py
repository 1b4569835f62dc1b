"""`python -m tile_server` is `tile-lsp`."""

import sys

from tile_server.cli.main import main

sys.exit(main())
