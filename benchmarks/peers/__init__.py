"""The monitors that Driftkeel is measured against, each in a Python environment of its own.

A peer's module has `fit(reference, window)`. That returns a function from rows to, for each of their windows,
the columns that the peer flags, strongest first. These modules run in the peer's environment, under `worker`.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NO_TELEMETRY = dict.fromkeys(
    ["DO_NOT_TRACK", "NML_DISABLE_USAGE_LOGGING", "NML_DISABLE_USER_ANALYTICS", "WHYLOGS_NO_ANALYTICS"], "1"
)
os.environ.update(NO_TELEMETRY)  # here, so that no peer's module can be imported without it

BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # or every start would compile every import
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "driftkeel", "peers")


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    route: str
    needs: tuple[str, ...] = ()

    def python(self) -> Path:
        """The peer's interpreter, installed on first use."""
        folder = CACHE / self.package
        python, done = folder / "bin" / "python", folder / "installed"
        if not done.exists():
            print(f"Installing {self.name} in {folder}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            pip = (
                ["uv", "pip", "install", "--compile-bytecode", "--python", python]
                if shutil.which("uv")
                else [python, "-m", "pip", "install"]
            )
            subprocess.run([*pip, "--quiet", self.package, "pandas", "pyarrow", *self.needs], check=True)
            done.touch()
        return python

    def run(self, job: str, **arguments: Any) -> Any:
        """The result of the function `job` of `worker`."""
        command = [
            self.python(),
            "-W",
            "ignore",
            "-m",
            "peers.worker",
            job,
            self.package,
            json.dumps(arguments),
        ]
        done = subprocess.run(
            command,
            cwd=Path(__file__).parents[1],
            env=os.environ | BYTECODE,
            stdout=subprocess.PIPE,
            check=True,
        )
        return json.loads(done.stdout.splitlines()[-1])

    def title(self) -> str:
        return f"{self.name} {self.run('version')}"


PEERS = (
    Peer("River", "river", "an `ADWIN` on each column, fed from lists"),
    Peer(
        "NannyML",
        "nannyml",
        "one `UnivariateDriftCalculator.calculate` for many chunks",
        ("pandas<3", "statsmodels"),
    ),
    Peer("Evidently", "evidently", "a `Report` of `DriftedColumnsCount` on each window", ("pandas<3",)),
    Peer("Alibi Detect", "alibi-detect", "`TabularDrift.predict` on each window", ("pyarrow<22",)),
    Peer(
        "whylogs",
        "whylogs",
        "`why.log` and `calculate_drift_scores` on each window",
        ("numpy<2", "pyarrow<22", "pandas<3", "IPython", "pillow", "pybars3", "scikit-learn"),
    ),
)
