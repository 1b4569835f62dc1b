"""The solver's process: one JSON line in, one out, until standard input closes."""

import json
import signal
import sys

from tile_server.solver.engine import solve


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server gets it too, and ends this process.
    for line in sys.stdin:
        print(json.dumps(solve(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
