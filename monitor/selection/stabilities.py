"""The three stabilities of a table, for the command and for Python."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from driftkeel.core.errors import InputError
from driftkeel.core.report import DEFINITIONS, Definition
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.registry import default_k, default_selector
from driftkeel.core.similarity import get_similarity
from driftkeel.core.stability.chains import RECORD_STEPS, SHUFFLES
from driftkeel.core.stability.increasing import increasing_score
from driftkeel.core.stability.noisy import NOISE, noisy_score
from driftkeel.core.stability.partial import partial_score
from driftkeel.core.stability.report import StabilityReport, Variant
from driftkeel.core.stability.trial import Score, StabilityTask
from driftkeel.monitor.cluster import cores, executor, map_ahead
from driftkeel.monitor.progress import Progress, no_progress
from driftkeel.monitor.selection.table import (
    TableSettings,
    as_selector,
    check_target,
    in_time_order,
    load_table,
)
from driftkeel.monitor.validation import parse

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

STAGE = 1000  # the progress that each of the three scores stands for


class StabilitySettings(TableSettings):
    k: int | None = Field(ge=1)
    variant: Variant
    similarity: str
    noise: float = Field(gt=0, le=1)
    shuffles: int | None = Field(ge=0, le=9999)
    seed: int = Field(ge=0)


class StabilityResult(StabilityReport):
    """`record`, `feature` and `lyapunov` are the scores, and `scores` has each one's steps and band."""

    def to_frame(self) -> "pd.DataFrame":
        """A row for each definition, with its score and the ends of its band."""
        import pandas as pd

        rows = [(score.value, *(score.band or (None, None))) for score in self.scores.values()]
        index = pd.Index(list(self.scores), name="definition")
        return pd.DataFrame(rows, index, ["score", "band_low", "band_high"], dtype=float)

    def plot(self) -> "Figure":
        """Each score beside its band, and the similarities that it is the mean of."""
        from driftkeel.dashboards.figures.stability import stability_panels

        return stability_panels(self).figure()

    def to_html(self) -> str:
        """The report, as one page that needs no other file: each chain, step by step."""
        from driftkeel.dashboards.figures.stability import render_report

        return render_report(self)

    def to_dict(self) -> dict[str, Any]:
        """The document that `driftkeel stability --json` prints."""
        values: dict[str, Any] = {name: score.value for name, score in self.scores.items()}
        bands = {name: score.band for name, score in self.scores.items()}
        return {**values, "bands": bands} | {
            key: value for key, value in vars(self).items() if key not in ("scores", "names", "source")
        }

    def __repr__(self) -> str:
        return f"{self.headline}\n{self.method}\n{self.to_frame().round(3)}"

    def _repr_html_(self) -> str:
        from driftkeel.dashboards.figures.stability import render_notebook_view

        return render_notebook_view(self)


def stability(
    data: Any,
    target: Any = None,
    *,
    selector: Any = None,
    k: int | None = None,
    variant: Variant = "increasing",
    similarity: str = "jaccard",
    noise: float = NOISE,
    shuffles: int | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
    **settings: Any,
) -> StabilityResult:
    """How much a selection of `k` features changes as rows are added, as features are, and as both are.

    `data` is a DataFrame, an array, an Arrow table or a path, and `target` a column's name or the labels.
    `selector` is a name, or a scikit-learn selector or estimator; it and `k` are chosen from the target and
    the width if left out. `shuffles` is the number of shuffled orders behind each band: by default 39 where
    that is quick. `settings` are `ignore`, `columns` and the options for reading, such as `missing`.
    """
    given = {"k": k, "variant": variant, "similarity": similarity, "noise": noise, "shuffles": shuffles}
    options = parse(StabilitySettings, given | {"seed": seed} | settings)
    measure = get_similarity(options.similarity)
    chosen = None if selector is None else as_selector(selector)
    if chosen:
        check_target(chosen, target is not None)
    dataset, target, ignored, notes, source = load_table(data, target, options, in_time_order)
    if dataset.rows < RECORD_STEPS:
        raise InputError(f"Stability needs at least {RECORD_STEPS} rows, and the table has {dataset.rows}.")
    chosen = chosen or as_selector(default_selector(dataset.task))
    k = options.k or default_k(dataset.width)
    with executor() as pool:
        work = _Work(pool, progress)
        trial = StabilityTask(dataset, chosen, k, measure, options.seed, options.shuffles, work.spread)
        weights = trial.weights
        scores = work.score(trial, options)
    return StabilityResult(
        rows=dataset.rows,
        features=dataset.width,
        target=target,
        task=dataset.task,
        selector=chosen.name,
        k=k,
        variant=options.variant,
        similarity=options.similarity,
        seed=options.seed,
        scores=scores,
        selected={dataset.names[feature]: float(weights[feature]) for feature in top(weights, k)},
        ignored=ignored,
        notes=notes + list(_caveats(trial, options, scores)),
        names=dataset.names,
        source=source,
    )


@dataclass
class _Work:
    """Runs each score's tasks on the pool, and tells how far it has come."""

    pool: Executor
    progress: Progress
    stage: int = 0

    def score(self, trial: StabilityTask, options: StabilitySettings) -> dict[Definition, Score]:
        noisy = partial(noisy_score, noise=options.noise)
        variants: dict[Variant, Callable[[StabilityTask, Definition], Score]]
        variants = {"increasing": increasing_score, "partial": partial_score, "noisy": noisy}
        scores = {}
        for definition in DEFINITIONS:
            scores[definition] = variants[options.variant](trial, definition)
            self.stage += 1
            self._tell(0)
        return scores

    def spread(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        for done, result in enumerate(map_ahead(self.pool, function, tasks, 2 * cores())):
            self._tell(done / len(tasks))
            yield result

    def _tell(self, share: float) -> None:
        self.progress(int(STAGE * (self.stage + share)), STAGE * len(DEFINITIONS))


def _caveats(
    trial: StabilityTask, options: StabilitySettings, scores: dict[Definition, Score]
) -> Iterator[str]:
    if trial.k >= trial.data.width:
        yield f"With k = {trial.k}, every feature is always selected, so the scores say nothing of the data."
    elif trial.weights.min() == trial.weights.max():
        yield "All features weigh the same, so the first columns are selected and the scores say little."
    bare = [name for name, score in scores.items() if score.value is not None and score.band is None]
    if bare and options.shuffles is None and options.variant != "noisy":
        yield f"No band for {' or '.join(bare)}, as it would take long. --shuffles {SHUFFLES} draws it."
