"""Measures Driftkeel beside its peers in one run, and prints Markdown.

The peers are installed on first use, each in its own environment under ~/.cache/driftkeel/peers.
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from peers.quality import print_quality

HERE = Path(__file__).parent
NEED_ARGUMENTS = ("run", "replay_data", "compare", "recent")


def benchmarks() -> dict[str, Path]:
    """The scripts beside this one that need no argument but --data."""
    scripts = (path for path in sorted(HERE.glob("*.py")) if path.stem not in NEED_ARGUMENTS)
    return {path.stem: path for path in scripts if '__name__ == "__main__"' in path.read_text()}


def run(script: Path, data: Path | None) -> bool:
    """Whether it succeeded, or was left out for want of data."""
    usage = (
        subprocess.check_output([sys.executable, script, "--help"], text=True)
        if "--data" in script.read_text()
        else ""
    )
    if "--data" in usage and "[--data" not in usage and data is None:
        print("Not run: it needs --data.")
        return True
    return not subprocess.run(
        [sys.executable, script, *(["--data", data] if data and usage else [])]
    ).returncode


def main() -> int:
    found = benchmarks()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all, or any of: {', '.join(found)}. Default: replay")
    parser.add_argument(
        "--gauntlet", type=Path, metavar="DIR", help="compare alert quality on these scenarios"
    )
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="real tables, for the benchmarks that take them"
    )
    parser.add_argument("--seeds", type=int, default=1, help="of each scenario")
    options = parser.parse_args()
    names = (
        list(found) if options.names == ["all"] else options.names or ([] if options.gauntlet else ["replay"])
    )
    if unknown := set(names) - set(found):
        parser.error(f"there is no benchmark {unknown.pop()!r}. Choose from: {', '.join(found)}")
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    failed = False
    for name in names:
        print(f"\n## {name}\n", flush=True)
        failed |= not run(found[name], options.data)
    if options.gauntlet:
        print("\n## Alert quality\n")
        print_quality(options.gauntlet, options.seeds)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
