"""A stream's whole past as a bounded number of summaries."""

from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from driftkeel.core.summary import Summary

MOST_BLOCKS = 40


@dataclass
class History:
    """Blocks of `span` windows, oldest first. The last may still be filling.

    When they run out, neighbours merge and the span doubles, so cost and memory stay flat.
    """

    blocks: list[Summary] = field(default_factory=list)
    span: int = 1
    windows: int = 0

    @property
    def total(self) -> Summary:
        """The summary of every window. There must have been one."""
        return reduce(add, self.blocks)

    @property
    def full_blocks(self) -> int:
        return self.windows // self.span

    def add(self, summary: Summary) -> None:
        """Take the next window."""
        if self.windows == MOST_BLOCKS * self.span:
            self.blocks = list(map(add, self.blocks[::2], self.blocks[1::2]))
            self.span *= 2
        if self.windows % self.span:
            self.blocks[-1] += summary
        else:
            self.blocks.append(Summary(summary.counts.copy(), summary.moments.copy(), summary.cross.copy()))
        self.windows += 1

    def widen(self, features: int) -> None:
        """Make room for `features` in all. The new ones have no rows in the past."""
        self.blocks = [_widen(block, features) for block in self.blocks]

    def forget(self, feature: int) -> None:
        """Erase one feature's past, as when its bins change."""
        for block in self.blocks:
            block.counts[feature] = block.moments[feature] = block.cross[feature] = 0.0


def _widen(block: Summary, features: int) -> Summary:
    added = features - len(block.counts)
    parts = (block.counts, block.moments, block.cross)
    return Summary(*(np.concatenate([part, np.zeros((added, *part.shape[1:]))]) for part in parts))
