"""A peer on the field trial. This runs in the peer's environment, under `worker`."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from peers.frames import Judge, windows

REFERENCE = 20  # windows


class PeerMonitor:
    """Judges chunks of the stream's usual window size. A column that stays flagged is one page."""

    def __init__(self, fit: Callable[[pd.DataFrame, int], Judge], alert: Any, stream: Any) -> None:
        self._alert, self._size = alert, int(np.median(np.bincount(stream.numbers)))
        self._first = int(np.searchsorted(stream.numbers, REFERENCE))
        self._reference = _columns(stream).iloc[: self._first]
        self._judge = fit(self._reference, self._size)
        self._known: dict[bytes, list[str]] = {}  # a planted stream shares most chunks with the untouched one

    def _flags(self, chunks: list[pd.DataFrame]) -> list[list[str]]:
        """A peer may fail on an empty column, so that is counted as flagged, and filled for the peer."""
        empty = [chunk.columns[chunk.isna().all()].tolist() for chunk in chunks]
        filled = (
            chunk.assign(**{name: np.resize(self._reference[name].dropna(), self._size) for name in names})
            for chunk, names in zip(chunks, empty, strict=True)
        )
        flags = self._judge(pd.concat(filled, ignore_index=True))
        return [list(dict.fromkeys(names + flagged)) for names, flagged in zip(empty, flags, strict=True)]

    def __call__(self, stream: Any) -> list[Any]:
        chunks = [
            c for c in windows(_columns(stream).iloc[self._first :], self._size) if len(c) == self._size
        ]
        keys = [pd.util.hash_pandas_object(chunk, index=False).to_numpy().tobytes() for chunk in chunks]
        if new := {key: chunk for key, chunk in zip(keys, chunks, strict=True) if key not in self._known}:
            self._known |= zip(new, self._flags(list(new.values())), strict=True)
        ends = stream.numbers[self._first + self._size - 1 :: self._size]
        alerts, opened = [], {}
        for window, flagged in zip(ends.tolist(), map(self._known.get, keys), strict=True):
            alerts += [
                self._alert(opened.pop(name), window, (name,)) for name in list(opened) if name not in flagged
            ]
            opened = dict.fromkeys(flagged, window) | opened
        return alerts + [self._alert(window, None, (name,)) for name, window in opened.items()]


def _columns(stream: Any) -> pd.DataFrame:
    table = stream.table.drop(columns="ts", errors="ignore").reset_index(drop=True)
    return table.astype(dict.fromkeys(table.select_dtypes("number"), float))


def run(fit: Callable[[pd.DataFrame, int], Judge], folder: str, seeds: int) -> str:
    sys.path.append(folder)
    sys.dont_write_bytecode = True
    trial = import_module("trial")
    total = trial.Tally()
    for name, load in trial.STREAMS.items():
        tally = trial.trial(PeerMonitor(fit, trial.Alert, load()), {name: load}, trial.FAULTS, range(seeds))
        total = trial.Tally(
            *(mine + theirs for mine, theirs in zip(vars(total).values(), vars(tally).values(), strict=True))
        )
    return str(total)
