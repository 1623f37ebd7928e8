"""Wraps a scikit-learn selector, estimator with importances, pipeline or search as a Selector.

>>> from sklearn.tree import DecisionTreeClassifier
>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 0, 1, 1])
>>> data = Dataset(("copy", "unrelated"), x, np.zeros(2, bool), y, "binary")
>>> from_estimator(DecisionTreeClassifier()).weigh(data, 1, 0).tolist()
[1.0, 0.0]
"""

from dataclasses import replace
from functools import partial
from inspect import isfunction
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from driftkeel.core.arrays import Floats
from driftkeel.core.dataset import Dataset
from driftkeel.core.errors import InputError
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.encoding import encode
from driftkeel.core.selectors.sharing import UserSelector

SIZE = "n_features_to_select"


def from_estimator(estimator: Any, name: str | None = None) -> Selector:
    """Fits a clone on each resample, with the resample's seed as every `random_state`."""
    _check(estimator)
    last = _last_step(estimator)
    name = name or type(last).__name__
    # Recursive elimination ranks all that it removes. Other searches for a set are run for each size.
    searching = (
        SIZE in last.get_params(deep=False) and hasattr(last, "get_support") and not isinstance(last, RFE)
    )
    supervised = hasattr(last, "__sklearn_tags__") and get_tags(last).target_tags.required
    own_size = partial(_own_size, estimator, name) if hasattr(last, "get_support") else None
    weigh = partial(_weigh, estimator, name)
    return UserSelector(name, weigh, supervised, refitted=searching, own_size=own_size)


def _check(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise InputError(f"selector: {estimator.__name__} is a class. Write {estimator.__name__}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        wrap = f" Wrap a score function: SelectKBest({estimator.__name__})." if isfunction(estimator) else ""
        raise InputError(f"selector: {estimator!r} is neither a name nor a scikit-learn estimator.{wrap}")


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _own_size(estimator: Any, name: str, data: Dataset, seed: int) -> int:
    return int(_last_step(_fit(clone(estimator), name, data, seed)).get_support().sum())


def _weigh(estimator: Any, name: str, data: Dataset, k: int, seed: int) -> Floats:
    model = clone(estimator)
    last = _last_step(model)
    if SIZE in last.get_params(deep=False):
        if k == data.width and not isinstance(last, RFE) and hasattr(last, "get_support"):
            return np.ones(data.width)
        last.set_params(**{SIZE: 1 if isinstance(last, RFE) else k})
    weights = _weights(_fit(model, name, data, seed), list(data.names))
    return np.nan_to_num(weights, nan=np.finfo(np.float64).min)


def _fit(model: Any, name: str, data: Dataset, seed: int) -> Any:
    seeds = [key for key in model.get_params() if key.rpartition("__")[2] == "random_state"]
    model.set_params(**dict.fromkeys(seeds, seed % 2**32))
    try:
        model.fit(*_arguments(model, data))
    except (ValueError, TypeError) as error:
        raise InputError(f"selector: {name} could not be fitted: {error}") from error
    return model


def _arguments(model: Any, data: Dataset) -> tuple[Any, Any]:
    if data.task != "none":
        data = encode(data, np.arange(data.rows))
    first = model[0] if isinstance(model, Pipeline) else model
    if np.isnan(data.x).any() and not (
        hasattr(first, "__sklearn_tags__") and get_tags(first).input_tags.allow_nan
    ):
        medians = pd.DataFrame(data.x).median().fillna(0).to_numpy()
        data = replace(data, x=np.where(np.isnan(data.x), medians, data.x))
    # A pipeline may pick columns by name. Some selectors outside scikit-learn take only arrays.
    x = pd.DataFrame(data.x, columns=data.names) if isinstance(model, Pipeline) else data.x
    return x, None if data.task == "none" else data.y if data.task == "numeric" else data.y.astype(np.int64)


def _weights(model: Any, names: list[str]) -> Floats:
    """A fitted model's weight for each of its input columns."""
    if isinstance(model, Pipeline):
        return _through_pipeline(model, names)
    if hasattr(model, "best_estimator_"):
        return _weights(model.best_estimator_, names)
    if isinstance(model, SelectFromModel):
        return _weights(model.estimator_, names)
    if isinstance(model, RFE):
        weights = -model.ranking_.astype(np.float64)
        if isinstance(model, RFECV):  # those it keeps share rank 1
            weights[model.support_] = _weights(model.estimator_, list(np.array(names)[model.support_]))
        return np.asarray(weights)
    for attribute in ("scores_", "variances_", "feature_importances_"):
        if np.shape(weights := getattr(model, attribute, ())) == (len(names),):
            return np.asarray(weights, np.float64)
    if hasattr(model, "coef_"):
        return np.asarray(abs(np.atleast_2d(model.coef_)).sum(axis=0), np.float64)
    if hasattr(model, "get_support"):
        return np.asarray(model.get_support(), np.float64)
    raise InputError(
        f"selector: {type(model).__name__} does not weigh features. "
        "It needs scores_, feature_importances_, coef_ or get_support() once fitted."
    )


def _through_pipeline(pipeline: Pipeline, names: list[str]) -> Floats:
    """The last step's weights, traced back by name. A column that an earlier step drops weighs least."""
    if not any(hasattr(pipeline[-1], mark) for mark in ("get_support", "feature_importances_", "coef_")) and (
        len(pipeline) > 1 and hasattr(pipeline[-2], "get_support")
    ):
        return _through_pipeline(pipeline[:-1], names)  # it ends in a model that only predicts
    outputs = names
    for step in pipeline[:-1]:
        if hasattr(step, "get_feature_names_out"):
            outputs = list(step.get_feature_names_out(outputs))
    position, weights = {name: index for index, name in enumerate(names)}, np.full(len(names), np.nan)
    for output, weight in zip(outputs, _weights(pipeline[-1], outputs), strict=True):
        source = output if output in position else output.partition("__")[2]
        if source not in position:
            raise InputError(
                f"selector: the pipeline makes {output!r}, which is not one of the table's columns."
            )
        weights[position[source]] = np.fmax(weights[position[source]], weight)
    return weights
