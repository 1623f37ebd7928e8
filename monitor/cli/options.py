"""The options that several commands share, and the settings that they stand for."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from driftkeel.core.errors import InputError

COLUMNS = "Columns"
READING = "Reading values"


def _columns(flag: str, description: str) -> Any:
    return Option(flag, metavar="COLUMN", help=description, rich_help_panel=COLUMNS)


Target = Annotated[str | None, _columns("--target", "What the model predicts.")]
Time = Annotated[
    list[str] | None, _columns("--time", "Event time. Repeat it for a date column and a time or hour column.")
]
Prediction = Annotated[str | None, _columns("--prediction", "The model's output, to follow its performance.")]
Id = Annotated[str | None, _columns("--id", "What identifies a row, to join late labels.")]
Ignore = Annotated[list[str] | None, _columns("--ignore", "Leave this column out. Repeats.")]
Numeric = Annotated[list[str] | None, _columns("--numeric", "Watch this column as numbers. Repeats.")]
Categorical = Annotated[
    list[str] | None, _columns("--categorical", "Watch this column as categories. Repeats.")
]

Missing = Annotated[
    list[str] | None,
    Option(
        "--missing",
        metavar="CODE",
        help="A value that means missing, such as -200. Repeats.",
        rich_help_panel=READING,
    ),
]
DayFirst = Annotated[
    bool | None,
    Option(
        "--day-first/--month-first",
        help="How to read 03/04/2025, where the data cannot settle it.",
        rich_help_panel=READING,
    ),
]
Timezone = Annotated[
    str | None,
    Option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that state none. Default: UTC.",
        rich_help_panel=READING,
    ),
]

Window = Annotated[
    str | None, Option("--window", metavar="SIZE", help="Rows in a window (500), or its duration (1h, 1d).")
]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The seed of all that is random.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document in place of tables.")]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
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
