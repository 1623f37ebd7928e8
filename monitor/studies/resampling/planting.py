"""Tables whose informative features are known, and how much of them a recurrent set recovers."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Ints
from driftkeel.core.dataset import Dataset

ROWS, WIDTH = 200, 2000
CORE, ANCHORED, PROXIES_EACH, WEAK = 5, 3, 4, 15
CORE_EFFECT, WEAK_EFFECT, PROXY_CORRELATION = 2.5, 0.8, 0.9
NULL_SEED_OFFSET = 101
LEVELS = {"strong": 2.5, "middle": 0.6, "weak": 0.35, "null": 0.0}


@dataclass(frozen=True)
class Support:
    core: Ints
    proxies: Ints  # a row for each of the first core features
    weak: Ints

    def role(self, feature: int) -> str:
        roles = {"core": self.core, "proxy": self.proxies, "weak": self.weak}
        return next((role for role, members in roles.items() if feature in members), "noise")

    def recovery(self, recurrent: Collection[int]) -> dict[str, float]:
        """Equations 11 to 13. Without planted features, only the share of noise is defined."""
        noise = sum(self.role(feature) == "noise" for feature in recurrent) / max(len(recurrent), 1)
        if not len(self.core):
            return {"recall": np.nan, "coverage": np.nan, "noise": noise}
        recall = np.isin(self.core, list(recurrent)).mean()
        coverage = np.isin(self.proxies, list(recurrent)).any(axis=1).mean()
        return {"recall": float(recall), "coverage": float(coverage), "noise": noise}


def plant(seed: int, strength: float) -> tuple[Dataset, Support]:
    """A seed fixes the features and their roles, so its tables differ only in `strength`. 0 is the null."""
    random = np.random.default_rng(seed if strength else seed + NULL_SEED_OFFSET)
    x, lots = random.standard_normal((ROWS, WIDTH)), random.random(ROWS)
    planted = random.permutation(WIDTH)[: CORE + WEAK + ANCHORED * PROXIES_EACH if strength else 0]
    core, weak, proxies = np.split(planted, [CORE, CORE + WEAK])
    causes = planted[: CORE + WEAK]
    x[:, causes] = (x[:, causes] - x[:, causes].mean(axis=0)) / x[:, causes].std(axis=0)
    signal = CORE_EFFECT * x[:, core].sum(axis=1) + WEAK_EFFECT * x[:, weak].sum(axis=1)
    y = (lots < 1 / (1 + np.exp(-strength * signal))).astype(np.float64)
    parents = np.repeat(core[:ANCHORED], PROXIES_EACH)
    x[:, proxies] = PROXY_CORRELATION * x[:, parents] + np.sqrt(1 - PROXY_CORRELATION**2) * x[:, proxies]
    data = Dataset(tuple(map(str, range(WIDTH))), np.asfortranarray(x), np.zeros(WIDTH, bool), y, "binary")
    return data, Support(core, proxies.reshape(-1, PROXIES_EACH), weak)
