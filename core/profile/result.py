"""What a profile holds, and how it is made from the selections of the resamples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.dataset import Dataset, Task
from driftkeel.core.names import LISTED
from driftkeel.core.profile import measures
from driftkeel.core.profile.redundancy import correlated_groups, correlations
from driftkeel.core.wording import first_few

CUTOFFS = (0.6, 0.8, 1.0)
PRINCIPAL_K = 10
SCORE_LABELS: dict[Task, str] = {"binary": "AUC", "multiclass": "Macro AUC", "numeric": "R²", "none": "Score"}


@dataclass(frozen=True)
class ResampleResult:
    """What one resample gave for one budget."""

    selection: Ints
    score: float
    tied: bool  # a feature left out weighed as much as one selected


@dataclass(frozen=True)
class CorrelatedGroup:
    """Correlated features, the most often selected first."""

    features: list[str]
    frequency: float  # the share of resamples that select at least one


@dataclass(frozen=True)
class Profile:
    """One selector at one budget. The chance-corrected figures are None when every feature is selected."""

    selector: str
    k: int
    score: float | None
    score_sd: float | None
    jaccard: float
    kuncheva: float | None
    nogueira: float | None
    nogueira_interval: tuple[float, float] | None
    adjusted: float | None  # a swap within a group is no change
    random_ratio: float
    tied: float  # the share of resamples in which features tied for the last place
    frequency: dict[str, float] = field(repr=False)  # of each feature ever selected, the highest first
    groups: list[CorrelatedGroup] = field(repr=False)
    scores: list[float] = field(repr=False)  # by resample
    selections: list[list[str]] = field(repr=False)

    def recurrent(self, cutoff: float) -> list[str]:
        """The recurrent candidates: features selected in at least this share of the resamples."""
        return [name for name, share in self.frequency.items() if share >= cutoff]

    def headline(self) -> dict[str, object]:
        """The figures as one flat row, with NaN for those that are undefined."""
        low, high = self.nogueira_interval or (None, None)
        names = "selector", "k", "score", "score_sd", "jaccard", "kuncheva", "nogueira"
        row = {name: getattr(self, name) for name in names} | {"nogueira_low": low, "nogueira_high": high}
        row |= {"adjusted": self.adjusted, "random_ratio": self.random_ratio}
        row |= {f"recurrent_{cutoff}": len(self.recurrent(cutoff)) for cutoff in CUTOFFS}
        return {name: np.nan if value is None else value for name, value in row.items()}


@dataclass(frozen=True)
class Skipped:
    k: int
    reason: str


@dataclass(frozen=True)
class ProfileReport:
    rows: int
    features: int
    target: str | None
    task: Task
    score_name: str
    resamples: int
    seed: int
    paper: bool
    profiles: list[Profile]
    skipped: list[Skipped]
    ignored: dict[str, str]  # why each ignored column is left out
    notes: list[str]
    source: str | None  # the file's name
    sampled_from: int | None  # how many usable rows there were, if `rows` is a sample of them

    @property
    def budgets(self) -> list[int]:
        return sorted({profile.k for profile in self.profiles})

    @property
    def principal_k(self) -> int:
        """The budget to show first."""
        return min(self.budgets, key=lambda k: (k == self.features, abs(k - PRINCIPAL_K)))

    @property
    def score_label(self) -> str:
        return SCORE_LABELS[self.task]

    @property
    def remarks(self) -> list[str]:
        """All that was left out or needs care, as sentences."""
        skipped = [f"k = {each.k} is skipped: it is {each.reason}." for each in self.skipped]
        ignored = [f"{name} ({why})" for name, why in self.ignored.items()]
        columns = [f"Columns left out: {first_few(ignored, LISTED)}."] if ignored else []
        return skipped + columns + self.notes

    def at(self, k: int) -> list[Profile]:
        return [profile for profile in self.profiles if profile.k == k]


def summarise(data: Dataset, selector: str, budgets: Sequence[Sequence[ResampleResult]]) -> Iterator[Profile]:
    """A profile for each budget's outcomes."""
    used = np.unique(np.concatenate([outcome.selection for outcomes in budgets for outcome in outcomes]))
    correlation = correlations(data, used)
    for outcomes in budgets:
        chosen = np.zeros((len(outcomes), data.width), bool)
        np.put_along_axis(chosen, np.array([outcome.selection for outcome in outcomes]), True, axis=1)
        groups = correlated_groups(correlation, _commonest(chosen[:, used]))
        yield _profile(data.names, selector, outcomes, chosen, [used[group].tolist() for group in groups])


def _commonest(chosen: Mask) -> Ints:
    counts = chosen.sum(axis=0)
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def _profile(
    names: Sequence[str],
    selector: str,
    outcomes: Sequence[ResampleResult],
    chosen: Mask,
    groups: list[list[int]],
) -> Profile:
    k, frequency = len(outcomes[0].selection), chosen.mean(axis=0)
    choosing = k < len(names)
    scores: Floats = np.array([outcome.score for outcome in outcomes if not np.isnan(outcome.score)])
    jaccard = measures.jaccard(chosen, k)
    nogueira, interval = measures.nogueira(chosen) if choosing else (None, None)
    return Profile(
        selector=selector,
        k=k,
        score=float(scores.mean()) if len(scores) else None,
        score_sd=float(scores.std(ddof=1)) if len(scores) > 1 else None,
        jaccard=jaccard,
        kuncheva=measures.kuncheva(chosen, k) if choosing else None,
        nogueira=nogueira,
        nogueira_interval=interval,
        adjusted=measures.adjusted(chosen, k, groups) if choosing else None,
        random_ratio=jaccard / measures.random_jaccard(len(names), k),
        tied=float(np.mean([outcome.tied for outcome in outcomes])),
        frequency={names[feature]: float(frequency[feature]) for feature in _commonest(chosen)},
        groups=sorted((_group(names, chosen, group) for group in groups), key=lambda group: -group.frequency),
        scores=[outcome.score for outcome in outcomes],
        selections=[[names[feature] for feature in outcome.selection.tolist()] for outcome in outcomes],
    )


def _group(names: Sequence[str], chosen: Mask, members: list[int]) -> CorrelatedGroup:
    part = chosen[:, members]
    return CorrelatedGroup(
        [names[members[slot]] for slot in _commonest(part)], float(part.any(axis=1).mean())
    )
