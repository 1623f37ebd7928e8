"""Tells when a column that the settings name never comes, which is most often a slip in its spelling."""

import pyarrow as pa

from driftkeel.core.errors import InputError
from driftkeel.core.names import find, require
from driftkeel.monitor.daemon.health import Health
from driftkeel.monitor.settings import StreamSettings

PATIENCE_ROWS = 100  # single rows may each lack a field


class SpellingCheck:
    def __init__(self, settings: StreamSettings, health: Health) -> None:
        self._health, self._rows = health, 0
        named = {
            "target": [None if settings.joins_labels else settings.target],
            "prediction": [settings.prediction],
            "id": [settings.id],
            "time": settings.time,
        }
        self._awaited = [(setting, name) for setting, names in named.items() for name in names if name]

    def see(self, table: pa.Table) -> None:
        if not self._awaited:
            return
        self._rows += table.num_rows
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
