"""The resampling profile of a table, for the command and for Python."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt

from driftkeel.core.dataset import Dataset
from driftkeel.core.errors import InputError
from driftkeel.core.profile.notes import caveats
from driftkeel.core.profile.paper import SELECTORS, as_in_paper
from driftkeel.core.profile.protocol import RESAMPLES, default_budgets, gate, obstacle, run_profile
from driftkeel.core.profile.result import Profile
from driftkeel.core.profile.scoring import SCORE_NAMES
from driftkeel.core.profile.splits import FEWEST_ROWS, draw_resamples
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.registry import default_selector
from driftkeel.core.selectors.sharing import labelled
from driftkeel.monitor.cluster import executor
from driftkeel.monitor.progress import Progress, no_progress
from driftkeel.monitor.selection.profile_result import ProfileResult
from driftkeel.monitor.selection.table import (
    TableSettings,
    as_selector,
    check_target,
    in_any_order,
    load_table,
)
from driftkeel.monitor.validation import parse

MAX_ROWS = 20_000

Budgets = Annotated[tuple[PositiveInt, ...], BeforeValidator(lambda k: np.atleast_1d(k).tolist())]


class ProfileSettings(TableSettings):
    k: Budgets | None
    resamples: int = Field(ge=2, le=1000)
    max_rows: int = Field(ge=FEWEST_ROWS)
    seed: int = Field(ge=0, lt=2**32)
    paper: bool


def profile(
    data: Any,
    target: Any = None,
    *,
    selector: Any = None,
    k: Any = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    paper: bool = False,
    max_rows: int = MAX_ROWS,
    cluster: str | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> ProfileResult:
    """How often each feature is selected over repeated splits, beside the score on the held-out rows.

    `data` is a DataFrame, an array, an Arrow table or a path, and `target` a column's name or the labels.
    `selector` is a name, a scikit-learn selector or estimator, a list of those, or a dict that names them;
    by default ETree, mRMR, LASSO_Stability and ReliefF. `k` is one budget or several; by default 1, 5, 10,
    30 and 60, or a scikit-learn selector's own size. `paper` gives every resample the same seed, and LASSO
    the paper's penalty. A longer table than `max_rows` is sampled. `settings` are `ignore`, `columns` and
    the options for reading, such as `missing`.
    """
    given = {"k": k, "resamples": resamples, "seed": seed, "paper": paper, "max_rows": max_rows}
    options = parse(ProfileSettings, given | settings)
    selectors = _selectors(selector, target is not None, options.paper)
    whole, target, ignored, notes, source = load_table(data, target, options, in_any_order)
    dataset, usable = _sample(whole, options)
    drawn = draw_resamples(dataset, options.resamples, options.seed, fixed_seed=options.paper)
    budgets, skipped = gate(dataset, options.k or default_budgets(dataset, selectors, drawn[0]))
    if not budgets:
        raise InputError("k: no budget can be used. " + " ".join(f"{s.k} is {s.reason}." for s in skipped))
    done, total = count(1), len(selectors) * len(drawn)
    profiles: list[Profile] = []
    with executor(cluster) as pool:
        progress(0, total)
        for each in selectors:
            profiles += run_profile(
                dataset, each, budgets, drawn, pool.map, lambda: progress(next(done), total)
            )
    return ProfileResult(
        rows=dataset.rows,
        features=dataset.width,
        target=target,
        task=dataset.task,
        score_name=SCORE_NAMES[dataset.task],
        resamples=options.resamples,
        seed=options.seed,
        paper=options.paper,
        profiles=profiles,
        skipped=skipped,
        ignored=ignored,
        notes=[*notes, *_left_out(whole.rows, usable, dataset.rows), *caveats(profiles, dataset.task)],
        source=source,
        sampled_from=usable if usable > dataset.rows else None,
    )


def _sample(whole: Dataset, options: ProfileSettings) -> tuple[Dataset, int]:
    """The labelled rows, sampled if there are too many, and how many there were."""
    rows = np.flatnonzero(~np.isnan(whole.y) | (whole.task == "none"))
    if len(rows) > options.max_rows:
        whole = whole.take_rows(
            np.sort(np.random.default_rng(options.seed).choice(rows, options.max_rows, False))
        )
    dataset = labelled(whole)
    if reason := obstacle(dataset):
        raise InputError(reason)
    return dataset, len(rows)


def _left_out(rows: int, usable: int, used: int) -> Iterator[str]:
    if usable < rows:
        yield f"Rows left out for having no label: {rows - usable:,}."
    if used < usable:
        yield f"A random {used:,} of the {usable:,} rows are used. Raise --max-rows for more."


def _selectors(given: Any, supervised: bool, paper: bool) -> list[Selector]:
    def choose(one: Any) -> Selector:
        return as_in_paper(as_selector(one)) if paper else as_selector(one)

    if given is None:
        given = list(SELECTORS) if supervised else default_selector("none")
    if isinstance(given, Mapping):
        selectors = [replace(choose(each), name=str(name)) for name, each in given.items()]
    else:
        selectors = []
        for each in given if isinstance(given, list | tuple) else [given]:
            selector = choose(each)
            if selector not in selectors:
                names = {other.name for other in selectors}
                free = f"{selector.name} {len(selectors) + 1}" if selector.name in names else selector.name
                selectors.append(replace(selector, name=free))
    if not selectors:
        raise InputError("selector: the list is empty. Name at least one, or leave it out for the default.")
    for selector in selectors:
        check_target(selector, supervised)
    return selectors
