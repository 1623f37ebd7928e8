"""`driftkeel rebaseline`: a new baseline, as after retraining."""

from typing import Annotated, Any

from typer import Option

from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.daemon_options import Stopped, StreamName, Url, connect
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN


@options.with_settings()
def command(
    stream: StreamName,
    reference: Annotated[
        list[str] | None,
        Option(
            "--reference",
            metavar="PATH",
            help="The new training data. Default: learn from the rows. Repeats.",
        ),
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="The event time from which it holds. Default: now.")
    ] = None,
    url: Url = LISTEN,
    config: Stopped = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Begin a new baseline, as after retraining.

    Open incidents are accepted. The past stays as it was, and the timeline marks the point.
    """
    from driftkeel.core.wording import position
    from driftkeel.monitor.cli.output import print_json, say

    table = None
    if reference:
        from driftkeel.connectors.files import read_table
        from driftkeel.connectors.options import ReadOptions
        from driftkeel.monitor.validation import parse

        table = read_table(reference, parse(ReadOptions, reading)).table
    answer = connect(url, config).rebaseline(stream, table, start)
    source = "its own rows" if table is None else f"{table.num_rows:,} rows of training data"
    if json:
        print_json(answer)
    elif mark := answer.rebaseline:
        say(f"{stream} has a new baseline from {position(mark.time, mark.row)}, learnt from {source}.")
    else:
        say(f"{stream} will have a new baseline, learnt from {source}, once its rows reach {start}.")
