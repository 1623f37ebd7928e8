"""Writes a commented config file for one stream."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from driftkeel.monitor.settings import StreamSettings

# What each setting means, and the example that stands in for it while it is not set.
EXPLAINED: dict[str, tuple[str, Any]] = {
    "target": ("What the model predicts. Without it, a change in what predicts it cannot be seen.", "COLUMN"),
    "time": ("Event time: one column, or a date and a time of day.", "COLUMN"),
    "window": ('Rows in a window, such as 500, or its duration, such as "1h".', None),
    "prediction": ("The model's output, to follow its performance.", "COLUMN"),
    "id": ("What identifies a row, if its label comes later.", "COLUMN"),
    "reference": ("Training data, to judge from the first window.", "train.parquet"),
    "drop": ("Columns that must never reach the disk.", ["COLUMN"]),
    "missing": ("Values that mean missing.", [-200]),
    "source": (
        'Where rows come from. "http" takes a POST to /v1/streams/NAME/rows. For files that land in\n'
        '# a folder, use { kind = "folder", path = "incoming" }. There are also "kafka" and "postgres".',
        None,
    ),
}


def config_text(
    name: str,
    settings: StreamSettings,
    data_dir: str,
    columns: Mapping[str, tuple[str, str]] | None = None,
    proposals: Iterable[dict[str, Any]] = (),
) -> str:
    """`columns` has each column's kind as it was understood, and a remark. `proposals` are rules."""
    lines = [
        "# Paths are relative to this file. `driftkeel check` validates it, and `driftkeel serve` runs it.",
        _line("data_dir", data_dir),
        "",
        f"[streams.{name}]",
        *_settings(settings),
        *_rules(settings, proposals),
        f"[streams.{name}.columns]",
        "# To overrule how a column is understood, give its kind: numeric, boolean, categorical or ignored.",
        *(_line(column, kind) for column, kind in settings.columns.items()),
    ]
    understood = [(_line(column, kind), remark) for column, (kind, remark) in (columns or {}).items()]
    width = min(max((len(line) for line, _ in understood), default=0), 48)
    lines += [f"# {line:{width}}  # {remark}" if remark else f"# {line}" for line, remark in understood]
    return "\n".join(lines) + "\n"


def _settings(settings: StreamSettings) -> Iterator[str]:
    stated = settings.model_dump(mode="json", exclude_defaults=True, exclude={"columns", "rules"})
    stated |= settings.model_dump(mode="json", include={"window", "source"})
    if settings.reference:
        stated["reference"] = [
            path if "://" in path else str(Path(path).absolute()) for path in settings.reference
        ]
    if len(settings.time) == 1:
        stated["time"] = settings.time[0]
    for key, (meaning, example) in EXPLAINED.items():
        yield f"# {meaning}"
        yield _line(key, stated.pop(key)) if key in stated else f"# {_line(key, example)}"
        yield ""
    if stated:
        yield from (*(_line(key, value) for key, value in stated.items()), "")


def _rules(settings: StreamSettings, proposals: Iterable[dict[str, Any]]) -> list[str]:
    lines = [f"    {_value(rule.model_dump(mode='json', exclude_defaults=True))}," for rule in settings.rules]
    lines += [f"    # {_value(rule)}," for rule in proposals]
    about = "# Fixed limits, in force from the first row. Those in comments fit the sample."
    return [about, "rules = [", *lines, "]", ""] if lines else []


def _line(key: str, value: Any) -> str:
    import tomlkit

    return f"{tomlkit.key(key).as_string()} = {_value(value)}"


def _value(value: Any) -> str:
    import tomlkit

    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update(value)
        value = table
    return str(tomlkit.item(value).as_string())
