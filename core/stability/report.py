"""What is known of a table's stability. The JSON document, the tables and the figure all show this."""

from dataclasses import dataclass
from typing import Literal

from driftkeel.core.dataset import Task
from driftkeel.core.report import Definition
from driftkeel.core.stability.chains import increasing
from driftkeel.core.stability.trial import Score
from driftkeel.core.wording import count

Variant = Literal["increasing", "partial", "noisy"]

TITLES: dict[Definition, str] = {"record": "Record", "feature": "Feature", "lyapunov": "Lyapunov"}


@dataclass(frozen=True)
class ChainStep:
    """A table of an increasing chain, against the one before."""

    rows: int
    features: int
    similarity: float | None  # None for the first
    entered: list[str]
    left: list[str]


@dataclass(frozen=True, repr=False)
class StabilityReport:
    rows: int
    features: int
    target: str | None
    task: Task
    selector: str
    k: int
    variant: Variant
    similarity: str
    seed: int
    scores: dict[Definition, Score]
    selected: dict[str, float]  # on the whole table, with their weights, the heaviest first
    ignored: dict[str, str]  # why each ignored column is left out
    notes: list[str]
    names: tuple[str, ...]  # of the features, in order
    source: str | None  # the file's name

    @property
    def record(self) -> float | None:
        return self.scores["record"].value

    @property
    def feature(self) -> float | None:
        return self.scores["feature"].value

    @property
    def lyapunov(self) -> float | None:
        return self.scores["lyapunov"].value

    @property
    def headline(self) -> str:
        target = f", target {self.target} ({self.task})" if self.target else ""
        return f"{self.rows:,} rows, {count(self.features, 'feature')}{target}"

    @property
    def method(self) -> str:
        return f"Selector {self.selector}, k = {self.k}, {self.variant} variant, {self.similarity} similarity"

    def steps(self, definition: Definition) -> list[ChainStep]:
        """An increasing chain's tables. The other variants have no chain."""
        score, chain = self.scores[definition], increasing(definition, self.rows, self.features)
        steps, before = [], list[int]()
        for at, now in enumerate(score.selections):
            entered, left = (
                [self.names[f] for f in a if f not in b] for a, b in ((now, before), (before, now))
            )
            similarity, before = float(score.steps[at - 1]) if at else None, now
            steps.append(ChainStep(int(chain.rows[at]), int(chain.widths[at]), similarity, entered, left))
        return steps

    def position(self, definition: Definition) -> str:
        """Where a score lies against its band, in words."""
        value, band = self.scores[definition].value, self.scores[definition].band
        if value is None or band is None:
            return ""
        if definition == "feature":
            return "the same in any order"
        if value < band[0] - 1e-9:
            return "below the band"
        return "above the band" if value > band[1] + 1e-9 else "within the band"
