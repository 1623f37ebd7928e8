"""One change that has been found: in a statistic, in the schema or in the selection of features."""

from dataclasses import dataclass

from driftkeel.core.checks.check import Precedence
from driftkeel.core.incident import IncidentSegment, Kind
from driftkeel.core.window import Moment


@dataclass
class Finding:
    kind: Kind
    columns: list[int]  # that may be at fault. Empty for the rows as such, and for a column not yet learnt
    names: list[str]
    onset: Moment
    earliest: int  # the first window in which it may have begun
    found: int  # the window in which it was found
    is_break: bool
    effect: float  # as a multiple of the least that is reported
    source: str = "statistic"  # or "selection", "labels", "version", or the kind of a schema change
    summary: str = ""  # a statistic's sentence is written with its incident
    precedence: Precedence = Precedence.VALUES
    active: bool = True
    settled: bool = False
    segment: IncidentSegment | None = None  # if it is known without a search
    # Of a statistic
    key: str = ""
    labelled: bool = False
    is_regime_change: bool = False  # a break that may be a new regime, and so settles
    rose: bool = False
    steady: bool = False  # whether it and its stream had varied little more than sampling makes them
    of_prediction: bool = False  # in its own values, which any input's fault may change
    lasted: int = 0  # the last window that showed it
    held: bool = False  # a shift that a break of its incident has caused

    @property
    def stands_alone(self) -> bool:
        """Whether it shares its incident with no other finding."""
        return self.source in ("labels", "version")

    @property
    def is_fault(self) -> bool:
        """Whether it is a break in the data, and not only in what the model makes of it."""
        return self.is_break and self.precedence > Precedence.MODEL

    @property
    def sudden(self) -> bool:
        return self.found - self.onset.window < 3
