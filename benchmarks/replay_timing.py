"""Times whole commands. It imports nothing large, because a child's peak memory starts from its parent's."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from peers import BYTECODE

DRIFTKEEL = (sys.executable, "-m", "driftkeel")


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    printed: bytes


def time_command(*arguments: object, repeats: int = 1, **environment: str) -> Timing:
    """The median of `repeats` runs of `driftkeel`, from the interpreter's start to its exit."""
    return time_program(*DRIFTKEEL, *arguments, repeats=repeats, **environment)


def time_program(*command: object, repeats: int = 1, **environment: str) -> Timing:
    runs = sorted(
        (_run(list(map(str, command)), environment) for _ in range(repeats)), key=lambda run: run.seconds
    )
    return runs[repeats // 2]


def _run(command: list[str], environment: dict[str, str]) -> Timing:
    began = perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | BYTECODE | environment
    ) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(perf_counter() - began, usage.ru_utime + usage.ru_stime, peak / 1e6, printed)


@dataclass(frozen=True)
class Sample:
    path: Path
    rows: int

    def replay(self, window: int, *options: str, repeats: int = 1, **environment: str) -> Timing:
        settings = ["--target", "y", "--time", "ts", "--window", window, "--json", *options]
        timing = time_command("replay", self.path, *settings, repeats=repeats, **environment)
        report = json.loads(timing.printed)
        if (report["rows"], report["windows"]) != (self.rows, self.rows // window):
            raise RuntimeError(f"The replay of {self.path} did not judge every row")
        return timing


def sample(folder: Path, rows: int, suffix: str = "parquet", **shape: int) -> Sample:
    """A file from `replay_data`, written unless `folder` already has it."""
    flags = [f"--{name}={value}" for name, value in {"rows": rows, **shape}.items()]
    path = folder / f"sample{''.join(flags).replace('=', '')}.{suffix}"
    if not path.exists():
        subprocess.run([sys.executable, Path(__file__).with_name("replay_data.py"), path, *flags], check=True)
    return Sample(path, rows)


def find_table(data: Path, name: str) -> Path:
    if (path := next(data.rglob(name), None)) is None:
        sys.exit(f"There is no {name} under {data}.")
    return path


def verdict(met: bool) -> str:
    return "met" if met else "missed"


def parser(description: str | None) -> ArgumentParser:
    options = ArgumentParser(description=description)
    options.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the generated files here, for the next run"
    )
    return options


@contextmanager
def scratch(keep: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = (keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
