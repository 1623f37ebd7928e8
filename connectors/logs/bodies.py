"""The JSON bodies of requests to model servers and of their responses, as rows with named columns.

The layouts are those of the Open Inference Protocol, TensorFlow Serving and KServe v1, MLflow and Databricks,
SageMaker's built-in algorithms, Seldon, and chat completions.
"""

from collections.abc import Sequence
from typing import Any

from driftkeel.connectors.logs.tensors import Tensors, are_tensors, tensor_rows
from driftkeel.core.errors import InputError

Row = dict[str, Any]

PREDICTION = "prediction"
WIDE = 256  # unnamed values in a row, from which they are one embedding and not a column each
BATCHES = ("instances", "dataframe_records", "dataframe_split")
SETTINGS = {"id", "parameters", "params", "signature_name", "client_request_id", "databricks_options"}
WRAPPERS = ("features", "data", "values", "inputs", "input")


def is_request(body: object) -> bool:
    """Whether this is surely a protocol's request, and no plain row."""
    if not isinstance(body, dict):
        return False
    key = next((key for key in BATCHES if key in body), None)
    batched = key and isinstance(body[key], list | dict) and body.keys() - {key} <= SETTINGS
    return bool(batched) or are_tensors(body.get("inputs"))


def is_response(body: object) -> bool:
    return isinstance(body, dict) and are_tensors(body.get("outputs"))


def request_rows(body: Any, names: Sequence[str]) -> list[Row]:
    """The features of each row. `names` are for values that have none."""
    rows = [_features(instance, names) for instance in _instances(body)]
    if not rows:
        raise InputError("the request holds no rows")
    return rows


def _instances(body: Any) -> list[Any]:
    match body:
        case {"inputs": tensors} if are_tensors(tensors):
            return tensor_rows(tensors)
        case {"instances": list(rows)} | {"dataframe_records": list(rows)}:
            return rows
        case {"dataframe_split": dict(frame)}:
            return _instances(frame)
        case {"columns": list(names), "data": list(rows)} | {
            "data": {"names": list(names), "ndarray": list(rows)}
        } if names:
            return [_named(list(map(str, names)), row) for row in rows]
        case {"data": {"ndarray": list(rows)}}:
            return rows
        case {"messages": [*_, {"content": prompt}]}:
            return [{"prompt": prompt}]
        case {"inputs": dict(columns)}:
            return _transposed(columns)
        case {"inputs": list(rows)}:
            return rows
        case dict() if len(keys := body.keys() - SETTINGS) == 1 and keys <= {*WRAPPERS, "index"}:
            return _instances(body[keys.pop()])
        case {"data": list(rows), "index": list()}:
            return rows
        case [str(), *_] if all(isinstance(item, str) for item in body):
            return list(body)
        case [list() | dict(), *_] | []:
            return list(body)
    return [body]


def _transposed(columns: Row) -> list[Row]:
    """Lists of one length are columns, and anything else is one row."""
    lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
    if len(lengths) != 1 or None in lengths:
        return [columns]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _named(names: Sequence[str], values: object) -> Row:
    if not isinstance(values, list) or len(values) != len(names):
        raise InputError(f"a row of the request does not have a value for each of {len(names)} names")
    return dict(zip(names, values, strict=True))


def _features(instance: Any, names: Sequence[str]) -> Row:
    if isinstance(instance, Tensors):
        if len(instance) > 1 or not names:
            return _spread_each(instance, "")
        (instance,) = instance.values()
    while isinstance(instance, dict) and len(instance) == 1 and (key := next(iter(instance))) in WRAPPERS:
        instance = instance[key]
    if isinstance(instance, dict):
        return instance
    values = instance if isinstance(instance, list) else [instance]
    if names:
        return _named(names, values)
    return {"x": values} if len(values) >= WIDE else {f"x{n}": value for n, value in enumerate(values)}


def _spread_each(values: Row, prefix: str) -> Row:
    return {
        key: cell for name, value in values.items() for key, cell in _spread(prefix + name, value).items()
    }


def _spread(name: str, value: Any) -> Row:
    if not isinstance(value, list) or len(value) >= WIDE:
        return {name: value}
    return {name: value[0]} if len(value) == 1 else {f"{name}.{n}": item for n, item in enumerate(value)}


def response_rows(body: Any, count: int | None) -> list[Row] | None:
    """The predictions for a request of `count` rows, or None if the response does not hold that many."""
    if isinstance(body, dict) and (body.get("error") or body.get("error_code")):
        return None
    outputs = _outputs(body)
    if count == 1 and len(outputs) > 1:  # such as the probability of each class
        outputs = [_gathered(outputs)]
    elif count and len(outputs) == 1 and isinstance(outputs[0], list) and len(outputs[0]) == count > 1:
        outputs = outputs[0]  # one line of CSV for all rows
    return list(map(_prediction, outputs)) if outputs and count in (None, len(outputs)) else None


def _gathered(outputs: list[Any]) -> Any:
    if all(isinstance(output, dict) and output.keys() == outputs[0].keys() for output in outputs):
        return type(outputs[0])({key: [output[key] for output in outputs] for key in outputs[0]})
    return outputs


def _outputs(body: Any) -> list[Any]:
    match body:
        case {"outputs": tensors} if are_tensors(tensors):
            return tensor_rows(tensors)
        case {"choices": [{"message": {"content": text}} | {"text": text}, *_]}:
            return [text]
        case {"predictions": list(rows)} | {"outputs": list(rows)} | {"data": {"ndarray": list(rows)}}:
            beside = {
                key: value
                for key, value in body.items()
                if isinstance(value, list) and value is not rows and len(value) == len(rows)
            }
            return _transposed({"": rows} | beside) if beside else rows
        case {"predictions": inner} | {"outputs": inner}:
            return _outputs(inner)
        case dict():
            return _transposed(body)
    return body if isinstance(body, list) else [body]


def _prediction(output: Any) -> Row:
    if isinstance(output, dict) and len(output) == 1:
        (output,) = output.values()
    if not isinstance(output, dict):
        return _spread(PREDICTION, output)
    named = {
        PREDICTION if key in ("", PREDICTION) else f"{PREDICTION}.{key}": value
        for key, value in output.items()
    }
    return _spread_each(named, "")
