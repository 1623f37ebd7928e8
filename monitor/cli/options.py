"""The options that several commands share, and the settings that they stand for."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Severity

Command = Callable[..., None]

COLUMNS = "Columns"
READING = "Reading values"


def _columns(flag: str, description: str) -> Any:
    return Option(flag, metavar="COLUMN", help=description, rich_help_panel=COLUMNS)


Table = Annotated[str, Argument(metavar="FILE", help="A table, or a folder or glob of them.")]
DataFolder = Annotated[Path, Argument(help="A data folder, or one stream's folder in it.")]

Target = Annotated[str | None, _columns("--target", "What the model predicts.")]
Time = Annotated[
    list[str] | None, _columns("--time", "Event time. Repeat it for a date column and a time or hour column.")
]
Prediction = Annotated[
    list[str] | None,
    _columns("--prediction", "The model's output, to follow its performance. Repeat it for each class."),
]
Threshold = Annotated[
    float | None,
    Option("--threshold", help="The prediction from which the class is positive.", rich_help_panel=COLUMNS),
]
ModelVersion = Annotated[str | None, _columns("--version", "What holds the model's version.")]
Id = Annotated[str | None, _columns("--id", "What identifies a row, to join late labels.")]
Segments = Annotated[
    list[str] | None, _columns("--segments", "Watch this column's values as segments. Repeats.")
]
Ignore = Annotated[list[str] | None, _columns("--ignore", "Leave this column out. Repeats.")]
Numeric = Annotated[list[str] | None, _columns("--numeric", "Watch this column as numbers. Repeats.")]
Categorical = Annotated[
    list[str] | None, _columns("--categorical", "Watch this column as categories. Repeats.")
]

Window = Annotated[
    str | None, Option("--window", metavar="SIZE", help="Rows in a window (500), or its duration (1h, 1d).")
]
Reference = Annotated[
    list[str] | None,
    Option("--reference", metavar="PATH", help="Training data, to judge from the first window. Repeats."),
]
Filter = Annotated[str | None, Option(metavar="NAME", help="The filter whose stability is followed.")]
Budget = Annotated[int | None, Option("-k", metavar="N", help="How many features it selects.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The seed of all that is random.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document in place of tables.")]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


FailOn = Annotated[
    Severity | None,
    Option(
        metavar="SEVERITY",
        help="Exit with 1 on an incident this severe (info, warning or critical), or on rows not judged.",
    ),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="Take a stream's settings from this config.")]
StreamName = Annotated[
    str | None, Option(metavar="NAME", help="The stream in --config, or a name for it. Default: the file's.")
]


def _check_report(path: Path | None) -> Path | None:
    if path and not path.parent.is_dir():
        raise InputError(f"--report: there is no folder {path.parent}.")
    if path and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report: {path} exists and is not a page. Give a name that ends in .html.")
    return path


Report = Annotated[
    Path | None,
    Option(
        "--report",
        metavar="FILE.html",
        dir_okay=False,
        callback=_check_report,
        help="Write a self-contained page.",
    ),
]


def given(
    *, numeric: Sequence[str] | None = None, categorical: Sequence[str] | None = None, **options: Any
) -> dict[str, Any]:
    """The options that the user gave, as settings. `numeric` and `categorical` become `columns`."""
    if both := sorted({*(numeric or ())} & {*(categorical or ())}):
        raise InputError(f"{both[0]!r} is given as both --numeric and --categorical. Choose one.")
    kinds = dict.fromkeys(numeric or (), "numeric") | dict.fromkeys(categorical or (), "categorical")
    settings = options | {"columns": kinds or None}
    return {name: value for name, value in settings.items() if value is not None}


def _reading(kind: Any, flag: str, metavar: str | None, description: str) -> Any:
    return Annotated[kind, Option(flag, metavar=metavar, help=description, rich_help_panel=READING)]


READING_OPTIONS = {
    "missing": _reading(
        list[str] | None, "--missing", "CODE", "A value that means missing, such as -200. Repeats."
    ),
    "not_missing": _reading(list[str] | None, "--not-missing", "TEXT", "A real value, such as NA. Repeats."),
    "day_first": _reading(
        bool | None,
        "--day-first/--month-first",
        None,
        "How to read 03/04/2025, where the data cannot settle it.",
    ),
    "timezone": _reading(
        str | None, "--timezone", "ZONE", "The zone of times that state none. Default: UTC."
    ),
    "time_numbers": _reading(
        str | None, "--time-numbers", "KIND", "What a time given as a number is: epoch, excel or digits."
    ),
    "decimal": _reading(str | None, "--decimal", "MARK", "The decimal mark: a point or a comma."),
    "delimiter": _reading(str | None, "--delimiter", "CHAR", "What separates a CSV file's cells."),
    "encoding": _reading(str | None, "--encoding", "NAME", "A text file's encoding, such as cp1252."),
    "sheet": _reading(str | None, "--sheet", "NAME", "The sheet of a workbook to read."),
    "feature_names": _reading(
        str | None, "--feature-names", "A,B,C", "Names for a logged request's values, where it has none."
    ),
}


SETTING_OPTIONS = {
    "target": Target,
    "time": Time,
    "window": Window,
    "ignore": Ignore,
    "segments": Segments,
    "numeric": Numeric,
    "categorical": Categorical,
    "prediction": Prediction,
    "threshold": Threshold,
    "version": ModelVersion,
    "id": Id,
    "reference": Reference,
    "selector": Filter,
    "k": Budget,
}
TABLE_SETTINGS = ("target", "ignore", "numeric", "categorical")


def stream_settings(*, without: Sequence[str] = ()) -> list[str]:
    return [name for name in SETTING_OPTIONS if name not in without]


def with_settings(names: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Add to a command the options for these settings, and those on how to read values.

    The command takes the ones that the user gave as `**settings`. In its help they stand where its `*` does.
    """
    added = {name: SETTING_OPTIONS[name] for name in names} | READING_OPTIONS

    def decorate(command: Command) -> Command:
        @wraps(command)
        def extended(**options: Any) -> None:
            settings = given(**{name: options.pop(name) for name in added})
            command(**options, **settings)

        own = [each for each in signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        new = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=added[name]) for name in added
        ]
        parameters = sorted(new + own, key=lambda each: each.kind)
        extended.__annotations__ = {each.name: each.annotation for each in parameters}
        extended.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return extended

    return decorate
