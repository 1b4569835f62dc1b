"""The solver's process: one JSON line in, one out, until standard input closes."""

import json
import sys

from tile_server.solver.engine import solve


def main() -> None:
    for line in sys.stdin:
        print(json.dumps(solve(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
