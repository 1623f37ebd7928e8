"""Every command and Python entry point, on a small and a large real table that no kernel was tuned to.

A command's time is that of its whole process. A Python call's is that of its second run in a process, on a
DataFrame. `demo` starts as `serve` does, and the studies print their own times.
"""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from replay_timing import find_table, parser, scratch, time_command

sys.path.insert(0, str(Path(__file__).parents[1]))

Cost = tuple[float, float]  # seconds, and those of processor time
LEARNT_ROWS = 20_000  # at most, one at a time


@dataclass(frozen=True)
class Table:
    name: str
    file: str
    target: str
    window: int
    model: str = ""  # the column of a model's score


TABLES = (
    Table("Loans: 9,857 rows", "modeldata_lending_club.parquet", "target", 100),
    Table("Census: 277,677 rows", "census_employment.parquet", "employed", 1000, "predicted_probability"),
)
STREAM = "--target {target} --id id {model}"
COMMANDS = {
    "--help": "--help",
    "init": f"init {{rows}} {STREAM} --out {{folder}}/init.toml",
    "replay": f"replay {{rows}} {STREAM} --window {{window}}",
    "replay, of CSV": f"replay {{csv}} {STREAM} --window {{window}}",
    "replay --report": f"replay {{rows}} {STREAM} --window {{window}} --report {{folder}}/page.html",
    "replay --store": f"replay {{rows}} {STREAM} --window {{window}} --stream s --store {{folder}}/data",
    "compare": f"compare {{early}} {{late}} {STREAM}",
    "compare --report": f"compare {{early}} {{late}} {STREAM} --report {{folder}}/page.html",
    "stability": "stability {rows} --target {target}",
    "stability --report": "stability {rows} --target {target} --report {folder}/page.html",
    "profile": "profile {rows} --target {target}",
    "serve --once": f"serve --once --watch {{inbox}} {STREAM} --window {{window}} --data-dir {{folder}}/once",
    "check": "check {config}",
    "dashboards": "dashboards --out {folder}/deploy",
    "verify": "verify {folder}/data",
    "quarantine": "quarantine {folder}/data",
    "backup": "backup {folder}/data {folder}/copy",
    "export": "export s --config {config} --output {folder}/export.parquet",
    "mute": "mute s --for 1h --config {config}",
    "accept": "accept s --config {config}",
    "erase": "erase s --id 5 --config {config}",
    "rebaseline": "rebaseline s --reference {late} --config {config}",
}


def write_inputs(source: Path, folder: Path) -> None:
    import pandas as pd

    rows = pd.read_parquet(source)
    rows = rows.assign(id=range(len(rows)))
    (folder / "inbox").mkdir()
    rows.to_parquet(folder / "rows.parquet")
    rows.to_csv(folder / "rows.csv", index=False)
    rows[: len(rows) // 2].to_parquet(folder / "early.parquet")
    rows[len(rows) // 2 :].to_parquet(folder / "late.parquet")
    shutil.copy(folder / "rows.parquet", folder / "inbox")


def time_commands(table: Table, folder: Path) -> Iterator[tuple[str, Cost]]:
    paths = {name: folder / f"{name}.parquet" for name in ("rows", "early", "late")}
    paths |= {"csv": folder / "rows.csv", "inbox": folder / "inbox", "config": folder / "data/s.toml"}
    words = {name: shlex.quote(str(path)) for name, path in (paths | {"folder": folder}).items()}
    model = f"--prediction {table.model}" * bool(table.model)
    for name, line in COMMANDS.items():
        line = line.format(**words, target=table.target, window=table.window, model=model)
        timing = time_command(*shlex.split(line))
        yield f"`{name}`", (timing.seconds, timing.cpu_seconds)


def time_daemon(table: Table, folder: Path) -> Iterator[tuple[str, Cost]]:
    import psutil

    from tests.monitor.daemon.harness import Daemon

    (folder / "served").mkdir()
    config = f'[streams.s]\ntarget = "{table.target}"\nid = "id"\nwindow = {table.window}\n'
    daemon = Daemon(folder / "served", config + f'prediction = "{table.model}"\n' * bool(table.model))
    shutil.copytree(folder / "copy", daemon.data)
    began = perf_counter()
    with daemon:
        daemon.settled("s")
        used = sum(psutil.Process(daemon.process.pid).cpu_times()[:2])
        yield "`serve`, until it has resumed", (perf_counter() - began, used)
        timing = time_command("status", "s", "--url", daemon.url)
        yield "`status`", (timing.seconds, timing.cpu_seconds)


def time_calls(table: Table, folder: Path) -> dict[str, Cost]:
    import pandas as pd

    import driftkeel

    rows, target = pd.read_parquet(folder / "rows.parquet"), table.target
    model = {"id": "id"} | ({"prediction": table.model} if table.model else {})
    stream, half = model | {"window": table.window}, len(rows) // 2
    records, labels = rows[:LEARNT_ROWS].drop(columns=target).to_dict("records"), rows[target].tolist()
    batches = [rows[first : first + table.window] for first in range(0, len(rows), table.window)]
    calls: dict[str, Callable[[], object]] = {
        "`replay()`": lambda: driftkeel.replay(rows, target, **stream),
        "`compare()`": lambda: driftkeel.compare(rows[:half], rows[half:], target, **model),
        "`stability()`": lambda: driftkeel.stability(rows, target),
        "`profile()`, 10 resamples": lambda: driftkeel.profile(rows, target, resamples=10),
        "`Monitor.update`, a window a call": lambda: list(
            map(driftkeel.Monitor(target, **stream).update, batches)
        ),
        f"`Monitor.learn_one`, up to {LEARNT_ROWS:,} rows": lambda: list(
            map(driftkeel.Monitor(target, **stream).learn_one, records, labels)
        ),
    }
    return {name: _second_run(call) for name, call in calls.items()}


def _second_run(call: Callable[[], object]) -> Cost:
    call()
    wall, processor = perf_counter(), process_time()
    call()
    return perf_counter() - wall, process_time() - processor


def measure(table: Table, data: Path, parent: Path) -> dict[str, Cost]:
    with TemporaryDirectory(dir=parent) as name, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(write_inputs, find_table(data, table.file), folder := Path(name)).result()
        calls = pool.submit(time_calls, table, folder).result()  # first, because it compiles the kernels
        return dict(time_commands(table, folder)) | dict(time_daemon(table, folder)) | calls


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, required=True, metavar="DIR", help="has the tables below it")
    options = arguments.parse_args()
    with scratch(options.keep) as folder:
        costs = [measure(table, options.data, folder) for table in TABLES]
    print(
        f"| Seconds (of CPU) | {' | '.join(table.name for table in TABLES)} |\n|---|" + "--:|" * len(TABLES)
    )
    for name in costs[0]:
        print(f"| {name} | " + " | ".join("{:.2f} ({:.2f})".format(*each[name]) for each in costs) + " |")


if __name__ == "__main__":
    main()
