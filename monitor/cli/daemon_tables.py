"""What the daemon's commands print in a terminal."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from driftkeel.monitor.cli.output import out
from driftkeel.monitor.cli.tables import COLOURS, plain, score, table
from driftkeel.monitor.daemon.status import DaemonStatus

if TYPE_CHECKING:
    from driftkeel.monitor.daemon.demo.run import DemoEvent

WELCOME = """\
Driftkeel is watching a made-up stream of card payments and a fraud model.
Every few minutes the demo breaks one column, and later mends it.

  Page      {url}/
  Metrics   {url}/metrics
  JSON      {url}/v1/streams/payments

Ctrl-C stops it. A first run compiles for a few seconds.
"""


def print_config(path: str, settings: dict[str, Any]) -> None:
    streams = table("Stream", "Source", "Target", "Time", "Window")
    for name, stream in settings["streams"].items():
        window = f"{size:,} rows" if isinstance(size := stream["window"], int) else size
        cells = name, stream["source"]["kind"], stream["target"], " + ".join(stream["time"]), window
        streams.add_row(*(plain(cell or "-") for cell in cells))
    out.print(plain(f"{path} is valid.", "green"))
    out.print(
        plain(f"It listens on {settings['listen']} and stores in {settings['data_dir']}."), soft_wrap=True
    )
    for name, webhook in settings["webhooks"].items():
        out.print(
            plain(f"Webhook {name} ({webhook['format']}) gets incidents from {webhook['severity']} up.")
        )
    out.print(streams)


def print_status(status: DaemonStatus) -> None:
    streams = table("Stream", "State", "Rows", "Windows", "Record", "Feature", "Lyapunov", "Open")
    notes = []
    for stream in status.streams:
        state = "stale" if stream.stale else stream.state
        counts, scores = (f"{stream.rows:,}", f"{stream.windows:,}"), map(score, stream.stability.values())
        streams.add_row(plain(stream.name), state, *counts, *scores, str(len(stream.open_incidents)))
        for incident in stream.open_incidents:
            label = f"{stream.name} #{incident.id} {incident.severity}: "
            notes.append(
                plain(label, COLOURS[incident.severity]) + plain(incident.summary, "not bold default")
            )
        for part, problem in stream.problems.items():
            notes.append(plain(f"{stream.name}, {part}: {problem}", "red"))
        if stream.rejected_rows:
            notes.append(plain(f"{stream.name}: {stream.rejected_rows:,} rows rejected", "yellow"))
    out.print(streams, *notes, sep="\n")
    if not status.ready:
        out.print("The daemon is not ready to take rows.", style="bold red")


def print_news(news: "DemoEvent", console: Console) -> None:
    if news.event == "started":
        console.print(WELCOME.format(url=news.text), soft_wrap=True)
        return
    if incident := news.incident:
        is_open = incident.state == "open"
        label = f"Incident #{incident.id} {news.event}" + (f" ({incident.severity})" if is_open else "")
        head = (f"{label}: ", COLOURS[incident.severity] if is_open else "green")
    else:
        head = ("" if news.event == "watching" else "In the demo: ", "magenta")
    console.print(
        Text.assemble((f"{datetime.now():%H:%M:%S}  ", "dim"), head, plain(news.text)), soft_wrap=True
    )
