"""The manual's examples run, and its links lead somewhere. Pages on one subject are tested beside it too."""

import re
import shutil
import sqlite3
import sys
from contextlib import closing
from urllib.parse import unquote

import httpx
import numpy as np
import pandas as pd
import pytest

from driftkeel import __version__
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import SourceContext
from tests.manual import FENCE, PAGES, ROOT, Terminal, blocks, commands, examples, execute, read
from tests.monitor.daemon.harness import wait_until
from tests.support import require_program

WALK, ARCHITECTURE = "docs/getting-started.md", "docs/architecture.md"
TESTED_APART = {WALK, "docs/sources.md", "docs/formats.md"}
# These install software, need a container engine or measure speed. A block with one is not run.
NOT_RUN = re.compile(r"^(make|docker|systemctl|python3? benchmarks/)", re.MULTILINE)
CONFIG = '[streams.payments]\ntarget = "fraud"\nwindow = 200\n[schedule]\nprofile = 0\n'
# What the reader of a page is taken to have already
STORED = ["cp payments.toml driftkeel.toml", "cp -r stored data"]
BEFORE = {
    "docs/batch-jobs.md": [
        "cp train.parquet incoming",
        "cp watching.toml driftkeel.toml",
    ],
    "docs/incidents.md": [*STORED, "driftkeel serve driftkeel.toml"],
    "docs/retraining.md": [*STORED, "driftkeel serve driftkeel.toml"],
    "docs/operations.md": STORED,
}


def shell_examples(page):
    runnable = [(language, code) for language, code in blocks(read(page)) if not NOT_RUN.search(code)]
    return [line for block in runnable for line in commands(*block) if not line.startswith("pip install")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Stand-ins for the files that the pages name. The stored stream has three open incidents."""
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    orders = pd.DataFrame(rng.normal(size=(12_000, 12))).add_prefix("x")
    orders["fraud"] = orders.x0 + rng.logistic(size=12_000) > 0
    orders["ts"] = pd.date_range("2026-01-01", periods=12_000, freq="20s")
    for column, row in {"x1": 4000, "x2": 7000, "x3": 10_000}.items():
        orders.loc[row:, column] += 3
    for name in "incoming", "history":
        (folder / name).mkdir()
    orders.to_csv(folder / "orders.csv", index=False)
    orders[:3000].to_parquet(folder / "train.parquet")
    orders[3000:4000].to_csv(folder / "today.csv", index=False)
    for name in "orders.parquet", "history/orders.parquet":
        orders.to_parquet(folder / name)
    for name, target in {"colon.parquet": "target", "elec2.parquet": "class"}.items():
        orders[:60].rename(columns={"fraud": target}).to_parquet(folder / name)
    (folder / "payments.toml").write_text(CONFIG)
    (folder / "watching.toml").write_text(
        CONFIG + '[streams.payments.source]\nkind = "folder"\npath = "incoming"\n'
    )
    execute("driftkeel replay orders.parquet --config payments.toml --store stored", folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in TESTED_APART and shell_examples(page)]
)
def test_the_shell_examples_run(page, files, tmp_path):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    with Terminal(tmp_path) as terminal:
        for command in BEFORE.get(page, []) + shell_examples(page):
            # A whole study takes minutes, so only its options are checked.
            command += " --help" * command.startswith("driftkeel study")
            terminal.run(command.replace("--nworkers 4", "--nworkers 1"))


@pytest.mark.parametrize("page", ["docs/profile.md", "docs/stability.md"])
def test_the_python_examples_run(page):
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert len(names["result"].to_frame())


CHECK_IN_USE = """
from driftkeel.core.checks import registry
registry.CHECKS = (CHECK, *registry.CHECKS)
import driftkeel
rng = np.random.default_rng(0)
tips = rng.normal(size=12_000) * (rng.random(12_000) > np.repeat([0.1, 0.5], 6000))
print(driftkeel.replay({"tip": tips, "age": rng.normal(size=12_000)}, window=250).incidents[0].summary)
"""


@pytest.mark.slow
def test_the_example_of_a_check_leads_an_incident(tmp_path):
    (check,) = examples(ARCHITECTURE, "python", "Add a check")
    assert execute(check + CHECK_IN_USE, tmp_path, sys.executable).startswith("tip is zero more often")


def test_the_example_of_a_source_resumes_from_its_position(tmp_path):
    exec(*examples(ARCHITECTURE, "python", "Add a source"), names := {})
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE orders (amount); INSERT INTO orders VALUES (1), (2), (3)")
    settings = names["SqliteSettings"](path=str(tmp_path / "shop.db"), table="orders")
    source = names["SqliteSource"](
        settings, SourceContext("s", "rows", ReadOptions(), {"rowid": 1}, tmp_path)
    )
    assert source.lag() == 2
    batch = source.poll()
    assert (batch.table["amount"].to_pylist(), batch.position, source.poll()) == ([2, 3], {"rowid": 3}, None)


def test_the_paths_that_the_architecture_names_exist():
    paths = re.findall(r"`((?:core|connectors|dashboards|monitor|tests)/[\w/.]*)`", read(ARCHITECTURE))
    examples_only = {"core/checks/zeros.py", "connectors/sqlite.py"}
    assert {path for path in paths if not (ROOT / path).exists()} == examples_only


def test_unreleased_changes_have_a_version_of_their_own():
    """Otherwise pip takes an earlier release for this one, and installs nothing."""
    newest, *earlier = re.findall(r"^## (\S+)", read("CHANGELOG.md"), re.MULTILINE)
    assert newest in ("Unreleased", __version__)
    assert __version__ not in earlier


def words(text):
    """Without the spacing, and the figures that a change of method may move."""
    return " ".join(re.sub(r"-?\d+\.\d+", "0.0", text).split())


def follow(terminal, language, code):
    """Runs a shell block. One that shows output is repeated until it gives each line shown."""
    shown = [words(line) for line in code.splitlines()[1:]] if language == "console" else []
    if not shown:
        return [terminal.run(command) for command in commands(language, code)]
    (command,) = commands(language, code)

    def appears():
        print(output := terminal.run(f"{command} || true"))
        return all(line in words(output) for line in shown)

    return wait_until(appears, seconds=60)


@pytest.mark.slow
def test_getting_started_leads_to_an_alert_and_its_end(tmp_path):
    for program in "curl", "prometheus":
        require_program(program)
    with Terminal(tmp_path) as terminal:
        execute(*examples(WALK, "python"), tmp_path, sys.executable)
        quicker = examples(WALK, "yaml")[0].replace("15s", "1s")
        (tmp_path / "prometheus.yml").write_text(terminal.moved(quicker))
        for language, code in blocks(read(WALK)):
            if "pip install" not in code:
                follow(terminal, language, code)
        daemon = terminal.moved("http://127.0.0.1:9464/v1/streams/orders")
        incidents = httpx.get(daemon, trust_env=False).json()["incidents"]
    found = [(incident["features"][0], incident["state"]) for incident in incidents]
    assert found == [("amount", "resolved"), ("merchant_risk", "resolved")]


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    name, _, anchor = unquote(link).partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?![a-z]+:)([^)\s]+)", FENCE.sub("", read(page)))
    assert [link for link in links if not resolves(link, ROOT / page)] == []
