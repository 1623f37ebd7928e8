"""The planted study's headline: from strong to middle signal, recall falls faster than AUC."""

import pandas as pd
from scipy.stats import t

from driftkeel.monitor.studies.findings import PaperComparison

# The paper's falls, 0.175 in recall and 0.027 in AUC, give each claim its published value.
CLAIMS = {
    "recall less AUC": ("recall falls by more than AUC", 0.148),
    "recall less twice AUC": ("recall falls by over twice as much as AUC", 0.121),
}


def falls(cells: pd.DataFrame) -> pd.DataFrame:
    """The mean of each fall over the seeds, with its 95% interval. `cells` has a row by level and seed."""
    by_level = cells.set_index(["level", "seed"])[["recall", "auc"]].sort_index()
    fall = by_level.loc["strong"] - by_level.loc["middle"]
    recall, auc = fall["recall"], fall["auc"]
    each = pd.DataFrame(
        {
            "recall": recall,
            "AUC": auc,
            "recall less AUC": recall - auc,
            "recall less twice AUC": recall - 2 * auc,
        }
    )
    mean, margin = each.mean(), each.sem() * t.ppf(0.975, len(each) - 1)
    found = pd.DataFrame({"mean": mean, "low": mean - margin, "high": mean + margin, "seeds": len(each)})
    return found.rename_axis("fall")


def claims(found: pd.DataFrame) -> list[PaperComparison]:
    return [
        PaperComparison(
            "Section 4.1",
            f"From strong to middle, {claim}",
            _shown(found, name),
            f"{published:.3f}",
            _is_positive(found, name),
            f"The fall in {name}." + " Its interval holds 0." * (_is_positive(found, name) is None),
        )
        for name, (claim, published) in CLAIMS.items()
    ]


def conclusion(found: pd.DataFrame) -> str:
    opening = {
        True: "Recall does fall faster than AUC",
        False: "Recall falls more slowly than AUC",
        None: "Whether recall falls faster than AUC is not settled",
    }[_is_positive(found, "recall less AUC")]
    return (
        f"{opening}: over {found['seeds'].iloc[0]} seeds it falls by {_shown(found, 'recall')}, and AUC by "
        f"{_shown(found, 'AUC')}. The paper has 0.175 and 0.027."
    )


def _is_positive(found: pd.DataFrame, name: str) -> bool | None:
    low, high = found.loc[name, ["low", "high"]]
    return None if low <= 0 <= high else bool(low > 0)


def _shown(found: pd.DataFrame, name: str) -> str:
    return "{mean:.3f} ({low:.3f} to {high:.3f})".format_map(found.loc[name])
