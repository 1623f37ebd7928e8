"""A stream's whole past as a bounded number of summaries."""

from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Ints
from driftkeel.core.columns.coding import MISSING, RARE, Coding
from driftkeel.core.columns.summary import BINS, Summary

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
        self.blocks = [block.widened(features) for block in self.blocks]

    def recode(self, feature: int, old: Coding, new: Coding) -> None:
        """Carry one feature's past over to new bins: its moments exactly, and each old bin's rows together.

        Numbers and categories have nothing in common, so a change of kind erases it.
        """
        kept, places = old.categorical == new.categorical, _places(old, new)
        scale, offset = _line(places) if new.categorical else (1.0, old.origin - new.origin)
        for block in self.blocks:
            counts, (sums, squares) = block.counts[feature] * kept, block.moments[feature].T * kept
            block.counts[feature] = 0.0
            np.add.at(block.counts[feature], places, counts)
            y, yy, xy = block.cross[feature] * kept
            block.cross[feature] = y, yy, scale * xy + offset * y
            if new.categorical:  # its values are its bins
                block.moments[feature] = block.counts[feature, :BINS].T @ np.arange(BINS)[:, None] ** [1, 2]
            else:
                rows = counts[:BINS].sum(axis=0)
                block.moments[feature].T[:] = (
                    sums + rows * offset,
                    squares + offset * (2 * sums + rows * offset),
                )


def _line(places: Ints) -> tuple[float, float]:
    """The line that takes the first two categories to their new bins. No filter reads the codes of more."""
    return float(places[1] - places[0]), float(places[0])


def _places(old: Coding, new: Coding) -> Ints:
    """The new bin of each old one, the missing values' last."""
    if new.categorical:
        places = np.full(BINS, RARE)
        places[: len(old.levels[:RARE])] = new.bins(pa.array(old.levels[:RARE], pa.string()))
    else:
        middles = np.convolve(np.pad(old.edges, 1, "edge"), [0.5, 0.5], "valid")
        places = np.searchsorted(new.edges, middles)
    return np.append(places, MISSING)
