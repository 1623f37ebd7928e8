"""One thing that is off in a stream. An incident groups those that have one cause."""

from dataclasses import dataclass, field

from driftkeel.core.detection.digest import Moment
from driftkeel.core.detection.statistic import Sight
from driftkeel.core.incident import Kind

LARGE, GROSS = 2.0, 10.0  # effects


@dataclass
class Finding:
    kind: Kind
    columns: list[int]  # in the layout
    names: list[str]
    onset: Moment
    earliest: int  # the range of windows in which it may have begun
    latest: int
    summary: str = ""
    strength: float = 0.0  # in standard errors
    effect: float = 0.0  # as a multiple of the least change that matters
    sudden: bool = False  # it was clear within a few windows of its onset
    strengthened: bool = False  # a correlation grew
    leap: bool = False  # so large and sudden that no earlier change of its column explains it
    active: bool = True
    passive: bool = False  # it describes an incident, but cannot keep one open
    source: str = "statistics"  # what raised it, and so what will end it
    labelled: bool = False
    keys: list[str] = field(default_factory=list)  # the statistics that are off
    before: Sight | None = None  # its first column
    after: Sight | None = None
    before_labelled: Sight | None = None  # the same against the target, if the finding needed no labels
    after_labelled: Sight | None = None
