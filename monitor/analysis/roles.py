"""What the settings say about a column, whatever its case and spacing."""

from driftkeel.core.columns.kinds import CHOSEN, Reading, chosen_reading
from driftkeel.core.columns.layout import Layout
from driftkeel.core.names import find, fold
from driftkeel.core.report import ColumnKind
from driftkeel.monitor.settings import StreamSettings


class Roles:
    def __init__(self, settings: StreamSettings) -> None:
        self.target, self.predictions, self.version = settings.target, settings.predictions, settings.version
        self._segments = settings.segments
        self._min_effects = {
            fold(r.column): r.min_effect for r in settings.rules if r.column and r.min_effect is not None
        }
        self._kinds = {fold(name): kind for name, kind in settings.columns.items()}
        self._readings = {name: chosen_reading(kind) for name, kind in self._kinds.items()}
        self._readings |= {fold(name): CHOSEN for name in settings.ignore}
        self._readings |= {fold(name): Reading("ignored", "the event time") for name in settings.time}
        if settings.id is not None:
            self._readings[fold(settings.id)] = Reading("ignored", "the row's id")
        # A column that is named as both the time and a feature, as an hour may be, is a feature too.
        self._readings |= {n: Reading(kind) for n, kind in self._kinds.items() if kind != "ignored"}
        if settings.version is not None:
            self._readings[fold(settings.version)] = Reading("ignored", "the model's version")

    @property
    def left_out(self) -> frozenset[str]:
        return frozenset(name for name, reading in self._readings.items() if reading.kind == "ignored")

    def is_target(self, name: str) -> bool:
        return self.target is not None and fold(name) == fold(self.target)

    def is_prediction(self, name: str) -> bool:
        return find(name, self.predictions) is not None

    def is_named(self, name: str) -> bool:
        segment = find(name, self._segments or ())
        return self.is_prediction(name) or self.reading(name) is not None or segment is not None

    def segment_columns(self, layout: Layout) -> list[int] | None:
        """The features that `segments` names, or None if it leaves the choice open."""
        if self._segments is None:
            return None
        return [
            column
            for name in self._segments
            if (column := layout.find(name)) is not None and column in layout.features
        ]

    def min_effects(self, layout: Layout) -> dict[int, float]:
        """Of the columns that have their own."""
        names = (fold(coding.column) for coding in layout.codings)
        return {
            index: self._min_effects[name] for index, name in enumerate(names) if name in self._min_effects
        }

    def reading(self, name: str) -> Reading | None:
        return self._readings.get(fold(name))

    def kind(self, name: str) -> ColumnKind | None:
        return self._kinds.get(fold(name))
