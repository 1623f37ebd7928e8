"""A stream in memory, which keeps summaries and no rows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NoReturn

import pyarrow as pa

from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.report import MutedPeriod, Rebaseline, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.analysis.sampling import ProfileInput
from driftkeel.monitor.pipeline.baselines import Baseline, PendingBaseline, StreamProgress, fingerprint
from driftkeel.monitor.pipeline.dropping import drop_columns, drop_from_reject
from driftkeel.monitor.pipeline.incidents import choose_open, closed, in_stream
from driftkeel.monitor.pipeline.mutes import Mutes
from driftkeel.monitor.pipeline.stream import REJECTS_KEPT
from driftkeel.monitor.pipeline.time_arguments import Moment, Period, to_event_time
from driftkeel.monitor.pipeline.windows.ending import flush, to_the_end, too_few
from driftkeel.monitor.pipeline.windows.reference import check_reference, reference_windows
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings


class MemoryStream:
    """A `Stream` without a store. `add` cuts windows and analyses them; a replay does the two on separate
    threads."""

    durable = False

    def __init__(self, name: str, settings: StreamSettings, reference: pa.Table | None) -> None:
        self.windower = Windower(settings)
        self.read_options = settings
        self.rejects: list[Reject] = []
        self._name, self._settings, self._rejected = name, settings, 0
        self._mutes, self._baseline = Mutes(settings), Baseline()
        self._pending: tuple[PendingBaseline, pa.Table | None] | None = None
        self._earlier: list[Incident] = []  # those of earlier baselines
        self._now, self._offset = StreamProgress(), 0  # and the windows before the analysis's first
        self.analysis = self._new_analysis(reference)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"analysis": self.analysis.dump()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.analysis = Analysis.load(self._settings, state["analysis"])

    @property
    def incidents(self) -> list[Incident]:
        found, earlier = self.analysis.incidents, self._earlier
        if not self._baseline.marks:
            return found
        return earlier + [in_stream(each, len(earlier) + each.id, self._offset) for each in found]

    @property
    def rows_to_buffer(self) -> float:
        """How many more rows seal a window of counted rows. There is no limit for time windows."""
        window = self._settings.window
        return window - self.windower.open_rows if isinstance(window, int) else math.inf

    def cut(self, batch: Batch) -> list[Window]:
        """The windows that the batch seals. As in the daemon, an unfinished one stays open."""
        drop = self._settings.drop
        self._mutes.expire(self._arrived)
        windows, rejects = self.windower.add(drop_columns(batch.table, drop))
        self._rejected += len(batch.rejects) + len(rejects)
        kept = (batch.rejects + rejects)[: REJECTS_KEPT - len(self.rejects)]
        self.rejects += [drop_from_reject(reject, drop) for reject in kept]
        return list(map(self._mutes.apply, windows))

    def add(self, batch: Batch) -> None:
        self._analyse(self.cut(batch))

    def to_the_end(self, sealed: Iterable[list[Window]], settings: StreamSettings) -> Iterator[list[Window]]:
        """What `cut` gave, and then the open windows. `settings` are the windower's."""
        return to_the_end(sealed, lambda: self._seal_open(settings))

    def flush(self) -> tuple[list[Incident], str | None]:
        """Seal and analyse the open window. Nothing is provisional, since no later rows can join it."""
        if reason := too_few(self._baseline.count_own(self.windower.sealed_rows, self.windower.open_rows)):
            return [], reason
        self._analyse(self._seal_open(self._settings))
        return [], None

    def _seal_open(self, settings: StreamSettings) -> list[Window]:
        return list(map(self._mutes.apply, flush(self.windower, settings)))

    def _analyse(self, windows: list[Window]) -> None:
        for window in windows:
            if self._pending and (mark := self._pending[0].start_in(window, self._settings)):
                self._begin(mark, self._pending[1])
            if own := self._baseline.own_part(window):
                self.analysis.observe(replace(own, number=self.analysis.windows))
            else:
                self._offset += 1
            self._now = StreamProgress(window.first_row + len(window.table), window.number + 1, window.end)

    def accept(self, incident_id: int | None) -> list[Incident]:
        chosen = [each.id for each in choose_open(self.incidents, incident_id)]
        for number in chosen:
            self.analysis.accept(number - len(self._earlier))
        return [each for each in self.incidents if each.id in chosen]

    def rebaseline(self, reference: pa.Table | None, start: Moment | None) -> Rebaseline | None:
        """Begin a new baseline. `start` cannot be in the past, because those rows were not kept."""
        if reference is not None:
            check_reference(reference, self._settings, self.analysis.report().columns)
        now = self._now
        if start is None:
            self._begin(
                mark := Rebaseline(
                    self._arrived, now.window, self.windower.open_time() or now.time, fingerprint(reference)
                ),
                reference,
            )
            return mark
        since = to_event_time(start, self._settings, "from")
        if now.time is not None and now.time > since:
            raise InputError("from: the rows since then were not kept. Give the Monitor a `store`.")
        self._pending = PendingBaseline(fingerprint(reference), time=since), reference
        return None

    def mute(self, column: str | None, until: Moment | None, duration: Period | None) -> MutedPeriod:
        now = replace(self._now, row=self._arrived)
        return self._mutes.add(column, until, duration, now, self.analysis.report().columns)

    def history(self) -> StreamHistory:
        return self.analysis.history()

    def samples(self) -> ProfileInput:
        return self.analysis.samples()

    def recompute(self) -> None:
        self.analysis.recompute()

    def report(self) -> StreamReport:
        self._mutes.expire(self._arrived)
        report = self._mutes.add_to(self._baseline.whole_report(self.analysis.report(), self._offset))
        return replace(
            report,
            name=self._name,
            rows=self._arrived,
            rejected_rows=self._rejected,
            misplaced_rows=self.windower.misplaced_rows,
            incidents=self.incidents,
        )

    def add_labels(self, batch: Batch) -> NoReturn:
        raise _needs_store("Late labels are joined to stored rows")

    def erase(self, ids: Iterable[object]) -> NoReturn:
        raise _needs_store("Only stored rows can be erased")

    def export(
        self, incident_id: int | None, start: Moment | int | None, end: Moment | int | None
    ) -> NoReturn:
        raise _needs_store("Only stored rows can be exported")

    def drain(self) -> None:
        """`add` leaves no analysis outstanding."""

    def close(self) -> None:
        """It holds nothing open."""

    @property
    def _arrived(self) -> int:
        return self.windower.sealed_rows + self.windower.open_rows

    def _begin(self, mark: Rebaseline, reference: pa.Table | None) -> None:
        self.recompute()
        report = self.report()
        self._earlier = [
            closed(each, "accepted", self._now) if each.state == "open" else each for each in report.incidents
        ]
        self._baseline, self._pending = self._baseline.followed_by(mark, report), None
        self.analysis, self._offset = self._new_analysis(reference), self._now.window

    def _new_analysis(self, reference: pa.Table | None) -> Analysis:
        analysis = Analysis(self._settings)
        if reference is not None:
            windows = reference_windows(drop_columns(reference, self._settings.drop), self._settings)
            analysis.learn_reference(self._mutes.apply_to_reference(windows))
        return analysis


def _needs_store(reason: str) -> InputError:
    return InputError(f"{reason}. Give the Monitor a `store`.")
