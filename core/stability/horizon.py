"""A stream's newest windows, and the baseline of earlier ones that they are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.summary import Summary
from driftkeel.core.window import Moment

HORIZON = 8  # windows
STRIDE = 4  # windows between two moves of the baseline
FEWEST_BASELINE, MOST_BASELINE = 12, 32  # windows
MOST_CELLS = 6_000_000  # of the baseline's summaries
SETTLING = 24  # windows after which a departure that no open incident explains is the baseline


@dataclass
class Block:
    """One window."""

    start: Moment
    end: Moment
    summary: Summary  # of all its columns. It is shared, and never changed
    unobserved: list[int]  # columns; -1 stands for all
    weights: Floats | None = None  # by feature, once they have been needed; NaN for one that is unobserved
    departed: bool = False  # whether it was in a horizon that departed


@dataclass
class Horizon:
    """The baseline slides, but takes no window of a departure until that has settled."""

    newest: list[Block] = field(default_factory=list)
    baseline: list[Block] = field(default_factory=list)
    set_aside: list[Block] = field(default_factory=list)  # the latest of those that the baseline did not take
    weighed_by: str = ""  # what the blocks' weights came from
    onset: Moment | None = None  # where the first horizon of the present departure began
    unexplained: int = 0  # windows of it since an open incident last explained it

    @property
    def recent(self) -> list[Block]:
        return self.newest[-HORIZON:]

    @property
    def blocks(self) -> list[Block]:
        return self.baseline + self.set_aside + self.newest

    @property
    def due(self) -> bool:
        return len(self.newest) >= HORIZON + STRIDE

    def advance(self, departed: bool, explained: bool) -> None:
        """Let the windows that are no longer recent go, given how the recent ones were judged."""
        leaving, self.newest = self.newest[:-HORIZON], self.recent
        for block in self.newest:
            block.departed |= departed
        observed = [block for block in leaving if -1 not in block.unobserved]
        self._extend_baseline([block for block in observed if not block.departed])
        self.set_aside += [block for block in observed if block.departed]
        self.set_aside = self.set_aside[-FEWEST_BASELINE:] if departed else []
        self.onset = (self.onset or self.newest[0].start) if departed else None
        self.unexplained = self.unexplained + len(leaving) if departed and not explained else 0
        if self.unexplained > SETTLING:
            self.settle()

    def settle(self) -> None:
        """Make the present departure the baseline."""
        self.baseline, self.set_aside, self.onset, self.unexplained = self.set_aside, [], None, 0
        for block in self.newest:
            block.departed = False

    def forget(self, columns: Sequence[int]) -> None:
        """Leave out the past of some columns, as when their bins change."""
        for block in self.blocks:
            block.unobserved, block.weights = sorted({*block.unobserved, *columns}), None

    def _extend_baseline(self, blocks: list[Block]) -> None:
        fitting = MOST_CELLS // self.newest[-1].summary.counts.size
        self.baseline = (self.baseline + blocks)[-min(max(fitting, FEWEST_BASELINE), MOST_BASELINE) :]
