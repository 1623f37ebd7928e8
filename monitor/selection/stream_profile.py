"""The resampling profile of a stream, with its verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftkeel.core.dataset import Dataset
from driftkeel.core.profile.protocol import RESAMPLES, gate, obstacle, run_profile
from driftkeel.core.profile.result import Profile
from driftkeel.core.profile.scoring import SCORE_NAMES
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.profile.verdict import judge
from driftkeel.core.report import ProfileVerdict, RecurrenceProfile, SampleName
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.registry import default_k, default_selector, get_selector
from driftkeel.core.selectors.sharing import labelled
from driftkeel.core.stability.horizon import HORIZON
from driftkeel.monitor.analysis.sampling import ProfileInput, ProfileSample
from driftkeel.monitor.analysis.settings import AnalysisSettings

BASELINE_SAMPLES = 16


def profile_samples(given: ProfileInput, settings: AnalysisSettings, window: int) -> list[RecurrenceProfile]:
    """A stream's profile on each of its samples, on this thread. One that is unfit yet is left out."""
    samples: dict[SampleName, ProfileSample | None] = {"history": given.history, "recent": given.recent}
    profiles = []
    for name, sample in samples.items():
        if sample is None:
            continue
        data = labelled(sample.data)
        selector = get_selector(settings.selector or default_selector(data.task))
        budgets, _ = gate(data, [min(settings.k or default_k(data.width), max(data.width, 1))])
        if obstacle(data) or not budgets or (selector.supervised and data.task == "none"):
            continue
        (found,) = run_profile(data, selector, budgets, draw_resamples(data, RESAMPLES, settings.seed))
        figures = found.frequency, found.jaccard, found.kuncheva, found.score, SCORE_NAMES[data.task]
        verdict = _verdict(found, data, given, selector, settings.seed) if name == "recent" else None
        profiles.append(
            RecurrenceProfile(
                name, selector.name, found.k, data.rows, window, *figures, sample.covers, verdict
            )
        )
    return profiles


def _verdict(
    profile: Profile, recent: Dataset, given: ProfileInput, selector: Selector, seed: int
) -> ProfileVerdict | None:
    samples = [sample for sample in _runs([window.data for window in given.baseline]) if not obstacle(sample)]
    if len(samples) < HORIZON:
        return None
    first, last = given.baseline[0].covers, given.baseline[-1].covers
    verdict = judge(profile, recent, samples, selector, given.moved, seed)
    return replace(verdict, baseline=replace(first, to_row=last.to_row, to_time=last.to_time))


def _runs(windows: Sequence[Dataset]) -> list[Dataset]:
    """Consecutive windows, as the recent ones are, so that the samples differ as the stream wanders."""
    count = min(len(windows), BASELINE_SAMPLES)
    starts = (len(windows) * run // count for run in range(count))
    return [_joined([windows[(start + step) % len(windows)] for step in range(HORIZON)]) for start in starts]


def _joined(parts: Sequence[Dataset]) -> Dataset:
    x, y = np.vstack([part.x for part in parts]), np.concatenate([part.y for part in parts])
    return labelled(replace(parts[0], x=x, y=y))
