"""`driftkeel stability`: how much a selection changes as a table grows."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftkeel.core.wording import first_few
from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.output import note, out, print_json, progress_bar
from driftkeel.monitor.cli.startup import lean_imports

if TYPE_CHECKING:
    from driftkeel.core.stability.report import StabilityReport

IGNORED_SHOWN = 12

Selector = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Such as pearson, information_gain, etree or sklearn.ensemble.RandomForestClassifier. "
        "Default: contingency, or variance without a target.",
    ),
]
Budget = Annotated[
    int | None, Option("-k", metavar="N", help="How many features to select. Default: about √features.")
]
Variant = Annotated[str | None, Option(metavar="NAME", help="increasing (the default), partial or noisy.")]
Similarity = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Of sets: jaccard (the default), tanimoto, dice, ochiai, hamming or kuncheva. "
        "Of weights: pearson. Of ranks: spearman.",
    ),
]
Noise = Annotated[
    float | None, Option(metavar="SHARE", help="The noisy variant's strength, up to 1. Default: 0.1.")
]
Shuffles = Annotated[
    int | None, Option(metavar="N", help="Shuffled orders behind each band. Default: 39 where that is quick.")
]


@options.with_settings(options.TABLE_SETTINGS)
def command(
    file: options.Table,
    selector: Selector = None,
    k: Budget = None,
    variant: Variant = None,
    similarity: Similarity = None,
    noise: Noise = None,
    shuffles: Shuffles = None,
    report: options.Report = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    **settings: Any,
) -> None:
    """Score record-, feature- and Lyapunov-stability.

    Each is the mean similarity of the features selected as rows are added, as features are, and as both are.
    """
    with lean_imports():
        from driftkeel.monitor.selection.stabilities import stability

    settings |= options.given(k=k, variant=variant, similarity=similarity, noise=noise, shuffles=shuffles)
    with progress_bar("Selecting") as progress:
        result = stability(file, selector=selector, seed=seed, progress=progress, **settings)
    if report:
        report.write_text(result.to_html(), encoding="utf-8")
        note(f"Wrote {report}")
    if json:
        print_json(result.to_dict())
    else:
        _print(result)


def _print(report: "StabilityReport") -> None:
    from driftkeel.core.stability.report import TITLES
    from driftkeel.monitor.cli.tables import plain, score, table

    out.print(plain(report.headline, "bold"))
    out.print(plain(report.method))
    scores = table("Stability", "Score", "In shuffled order (95%)", "")
    for name, found in report.scores.items():
        band = " to ".join(map(score, found.band)) if found.band else "-"
        scores.add_row(TITLES[name], score(found.value), band, report.position(name))
    selected = table("Selected on all rows", "Weight")
    for feature, weight in report.selected.items():
        selected.add_row(plain(feature), f"{weight:.4g}")
    out.print(scores, selected)
    if ignored := [f"{name} ({reason})" for name, reason in report.ignored.items()]:
        out.print(plain(f"Left out: {first_few(ignored, IGNORED_SHOWN)}."))
    for remark in report.notes:
        out.print(plain(remark))
