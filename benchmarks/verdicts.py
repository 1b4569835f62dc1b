"""Count the verdicts of the kernels that have a launch: `tile-lsp inspect --format json DIR | python verdicts.py`."""

import json
import re
import sys
from collections import Counter


def main() -> None:
    kernels = [each for each in json.load(sys.stdin) if each["launches"]]
    print(f"{len(kernels)} kernels with a launch")
    for question in ("races", "bounds"):
        print(question, dict(Counter(each[question] for each in kernels).most_common()))
        unknown = (each[f"{question}_reason"] for each in kernels if each[question] == "unknown")
        reasons = Counter(re.sub(r"`[^`]*`", "...", re.sub(r",? at line .*", "", each)) for each in unknown)
        for reason, count in reasons.most_common():
            print(f"{count:6} {reason}")
    proved = [" ".join(each["assumptions"]) for each in kernels if each["races"] == "proved"]
    print(f"{sum('never decrease' in each for each in proved)} race proofs rely on a table of offsets")
    print(f"{sum('does not overlap' in each for each in proved)} rely on strides that do not overlap")


if __name__ == "__main__":
    main()
