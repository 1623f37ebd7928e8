"""All that an analysis knows, and its stored form: MessagePack, with arrays as bytes and tables as Arrow."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.sketches import NUMBERS
from driftkeel.core.detection.state import SERIES
from driftkeel.core.incidents.screening_state import ScreeningState
from driftkeel.core.incidents.tracker import IncidentTracker
from driftkeel.core.names import fold
from driftkeel.core.recording import Recording
from driftkeel.core.window import Moment
from driftkeel.monitor.analysis.model_monitor import ModelState
from driftkeel.monitor.analysis.rule_incidents import RulesState
from driftkeel.monitor.analysis.sampling import Samples
from driftkeel.monitor.analysis.schema import Schema
from driftkeel.monitor.analysis.selection import Growth
from driftkeel.monitor.analysis.warm_up import WarmUp

# Raise it whenever a stored State would be misread, or the same windows would give other incidents.
DETECTOR_VERSION = 5
RECORDS = {"series": SERIES, "numbers": NUMBERS}


@dataclass
class Summaries:
    """What outlasts the detector. It must stay decodable from the dump of every released version."""

    now: Moment = field(default_factory=lambda: Moment(0, 0, None))
    layout: Layout = field(default_factory=Layout)
    ignored: dict[str, str] = field(default_factory=dict)  # why each is left out
    schema: Schema = field(default_factory=Schema)
    growth: Growth = field(default_factory=Growth)
    samples: Samples = field(default_factory=Samples)
    awaiting_labels: int = 0  # windows
    # While a baseline is relearnt: the windows that are in these summaries already, and those with labels.
    counted: tuple[int, int] = (0, 0)
    recording: Recording = field(default_factory=Recording)


@dataclass
class State(Summaries):
    features_warm_up: WarmUp = field(default_factory=WarmUp)
    target_warm_up: WarmUp = field(default_factory=WarmUp)
    unlabelled: ScreeningState = field(default_factory=ScreeningState)
    labelled: ScreeningState = field(default_factory=ScreeningState)
    tracker: IncidentTracker = field(default_factory=IncidentTracker)
    rules: RulesState = field(default_factory=RulesState)
    had_target: bool = False  # in the stream's own rows. Until then it is not missed
    model: ModelState = field(default_factory=ModelState)


def dump_state(state: Summaries) -> bytes:
    if isinstance(state, State):
        state = replace(state, labelled=state.labelled.without_samples_of(state.unlabelled))
    return msgspec.msgpack.encode(state, enc_hook=_pack)


def load_state(data: bytes) -> State:
    state = msgspec.msgpack.decode(data, type=State, dec_hook=_unpack)
    state.labelled = state.labelled.with_samples_of(state.unlabelled)
    return state


def load_summaries(data: bytes) -> Summaries:
    """From the dump of any detector version."""
    return msgspec.msgpack.decode(data, type=Summaries, dec_hook=_unpack)


def erase_values(summaries: Summaries, values: Mapping[str, Collection[str] | None]) -> Summaries:
    """`summaries` without the sampled rows, and without the names of these categories.

    `values` is keyed by folded column name. None stands for a column that is dropped from now on.
    """
    codings, away = list(summaries.layout.codings), dict(summaries.schema.away)
    derivations = {
        name: each
        for name, each in summaries.layout.derivations.items()
        if values.get(fold(name), ()) is not None
    }
    for index, coding in enumerate(codings):
        erased = values.get(fold(coding.column), ())
        if erased and coding.source:  # its categories are items of the cells
            erased = {level for level in coding.levels if any(level in cell for cell in erased)}
        if erased is None and not coding.part:
            away.setdefault(index, summaries.now)
            summaries.recording.forget(index)
        levels = [
            f"(erased {at})" if erased is None or level in erased else level
            for at, level in enumerate(coding.levels)
        ]
        codings[index] = replace(coding, levels=levels)
    # The model names classes and holds some scores. It is learnt again from the rows that come next.
    layout = replace(
        summaries.layout, codings=codings, derivations=derivations, model=None, model_version=None
    )
    schema = replace(summaries.schema, away=away)
    return replace(summaries, layout=layout, schema=schema, samples=Samples())


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        kind = next((name for name, known in RECORDS.items() if value.dtype == known), value.dtype.str)
        return kind, value.shape, pa.compress(value.tobytes(), "lz4", asbytes=True)
    if isinstance(value, np.generic):
        return value.item()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, value.schema) as writer:
        writer.write_table(value)
    return sink.getvalue().to_pybytes()


def _unpack(kind: Any, packed: Any) -> Any:
    if kind is pa.Table:
        return pa.ipc.open_stream(packed).read_all()
    name, shape, data = packed
    dtype = RECORDS.get(name, name)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(pa.decompress(data, size, "lz4"), dtype).reshape(shape).copy()
