"""Reports a column that the settings name and the rows never have, which is most often a typo."""

from difflib import get_close_matches

import pyarrow as pa

from driftkeel.core.errors import InputError
from driftkeel.core.names import find, fold, require
from driftkeel.monitor.daemon.health import StreamHealth
from driftkeel.monitor.settings import StreamSettings, is_within

PATIENCE_ROWS = 100  # single rows may each lack a field


class ColumnNameCheck:
    def __init__(self, settings: StreamSettings, health: StreamHealth) -> None:
        self._health, self._rows = health, 0
        named = {
            "target": [None if settings.joins_labels else settings.target],
            "prediction": settings.predictions,
            "version": [settings.version],
            "id": [settings.id],
            "time": settings.time,
        }
        self._awaited = [(setting, name) for setting, names in named.items() for name in names if name]
        self._unseen_drops, self._drop = list(settings.drop), settings.drop

    def see(self, table: pa.Table) -> None:
        if self._unseen_drops and self._rows < PATIENCE_ROWS:
            self._check_drops(table.column_names)
        self._rows += table.num_rows
        if not self._awaited:
            return
        columns = table.column_names
        self._awaited = awaited = [
            (setting, name) for setting, name in self._awaited if not find(name, columns)
        ]
        if not awaited:
            self._health.succeed("settings")
        elif self._rows >= PATIENCE_ROWS and "settings" not in self._health.problems:
            setting, name = awaited[0]
            try:
                require(name, columns, setting)
            except InputError as error:
                # The rest lists the header, which in a file that has none is a row's values.
                self._health.fail("settings", InputError(str(error).partition(" Choose from")[0]))

    def _check_drops(self, columns: list[str]) -> None:
        """Report a `drop` that matches no column while a column of nearly that name is being stored."""
        stored = {fold(name): name for name in columns if not is_within(name, self._drop)}
        self._unseen_drops = [
            each for each in self._unseen_drops if not any(is_within(n, [each]) for n in columns)
        ]
        for name in self._unseen_drops:
            for near in get_close_matches(fold(name), stored, n=1, cutoff=0.8):
                message = f"drop: there is no column {name!r}, while {stored[near]!r} is being stored."
                self._health.fail("drop", InputError(message))
