"""The errors and warnings of `tile-lsp check --triton-version any` on released libraries."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--show", action="store_true", help="print each diagnostic")
    arguments = parser.parse_args()
    command = [str(Path(sys.executable).parent / "tile-lsp"), "check", "--triton-version", "any", "--format", "json"]
    done = subprocess.run([*command, *map(str, arguments.corpus)], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    found = json.loads(done.stdout)
    for each in found if arguments.show else ():
        headline = each["message"].partition("\n")[0]
        print(f"{each['path']}:{each['line']}: {each['severity']} {each['code']}: {headline}", file=sys.stderr)
    kernels = sum(
        each.read_bytes().count(b"@triton.jit") for folder in arguments.corpus for each in folder.rglob("*.py")
    )
    severities = Counter(each["severity"] for each in found)
    print(f"jit functions: {kernels}")
    print(f"errors: {severities['error']}")
    print(f"warnings: {severities['warning']}")
    print(f"warnings per 100 kernels: {100 * severities['warning'] / max(kernels, 1):.1f}")
    print(f"internal errors: {sum(each['code'] == 'internal-error' for each in found)}")


if __name__ == "__main__":
    main()
