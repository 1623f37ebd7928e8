"""`driftkeel compare`: one table against another."""

from typing import Annotated, Any

from typer import Argument

from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.output import fail_for, note, note_rejects, print_json
from driftkeel.monitor.cli.startup import lean_imports

Reference = Annotated[str, Argument(help="Rows that are known to be good: a file, a folder or a glob.")]
Current = Annotated[str, Argument(help="The rows to judge. They need no labels.")]


@options.with_settings(options.stream_settings(without=["window", "version", "reference"]))
def command(
    reference: Reference,
    current: Current,
    config: options.Config = None,
    stream: options.StreamName = None,
    *,
    report: options.Report = None,
    fail_on: options.FailOn = None,
    json: options.Json = False,
    **settings: Any,
) -> None:
    """Judge a batch against a reference, such as the training data."""
    with lean_imports():
        from driftkeel.monitor.compare.run import compare

    result = compare(reference, current, config=config, stream=stream, **settings)
    note_rejects(result.rejects)
    if json:
        print_json(result.to_dict())
    else:
        from driftkeel.monitor.cli.tables import print_comparison

        print_comparison(result)
    if report:
        report.write_text(result.to_html(), encoding="utf-8")
        note(f"Wrote {report}")
    if fail_on:
        fail_for(result.failures(fail_on))
