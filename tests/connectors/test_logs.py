"""Each log is written as its publisher's documentation shows it."""

import io
import json
from base64 import b64encode

import numpy as np
import pandas as pd
import polars as pl
import pytest

import driftkeel
from driftkeel.connectors.frames import to_batch, to_table
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.payloads import decode, decode_many
from driftkeel.core.errors import InputError

NAMES = ["amount", "age"]
NAMED = ReadOptions(feature_names=NAMES)
ROWS, SCORES = [[12.5, 31.0], [980.25, 47.0]], [0.25, 0.75]


def capture(request, response, media="text/csv", encoding="CSV", number=0):
    def payload(data, mode):
        data = data if isinstance(data, bytes) else data.encode()
        text = (b64encode(data) if encoding == "BASE64" else data).decode()
        return {"observedContentType": media, "mode": mode, "data": text, "encoding": encoding}

    return {
        "captureData": {
            "endpointInput": payload(request, "INPUT"),
            "endpointOutput": payload(response, "OUTPUT"),
        },
        "eventMetadata": {"eventId": f"e-{number}", "inferenceTime": "2026-03-01T10:00:00Z"},
        "eventVersion": "0",
    }


def csv(rows):
    return "\n".join(",".join(map(str, row)) for row in rows)


def npy(values):
    np.save(stream := io.BytesIO(), np.array(values))
    return stream.getvalue()


def tensor(name, values, datatype="FP64"):
    return {
        "name": name,
        "shape": list(np.shape(values)),
        "datatype": datatype,
        "data": np.ravel(values).tolist(),
    }


def by_column(rows):
    return [tensor(name, column) for name, column in zip(NAMES, np.transpose(rows), strict=True)]


def records(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def databricks(request, response, number=0):
    text = {"request": json.dumps(request), "response": json.dumps(response)}
    return {"databricks_request_id": f"r-{number}", "timestamp_ms": 1772359200000, "status_code": 200, **text}


def v2(request, scores, n):
    return databricks(
        {"id": "7", "inputs": request}, {"model_name": "m", "outputs": [tensor("p", scores)]}, n
    )


LOGS = {
    "capture of CSV": lambda rows, y, n: capture(csv(rows), csv(zip(y)), number=n),
    "capture in base64, scores on one line": lambda rows, y, n: capture(
        csv(rows), csv([y]), encoding="BASE64"
    ),
    "capture of NPY": lambda rows, y, n: capture(npy(rows), npy(y), "application/x-npy", "BASE64"),
    "capture of a built-in algorithm": lambda rows, y, n: capture(
        json.dumps({"instances": [{"data": {"features": {"values": row}}} for row in rows]}),
        json.dumps({"predictions": [{"score": score} for score in y]}),
        "application/json",
        "JSON",
    ),
    "capture of JSON Lines": lambda rows, y, n: capture(
        "\n".join(json.dumps({"features": row}) for row in rows),
        csv(zip(y)),
        "application/jsonlines",
        "BASE64",
    ),
    "v2 with a tensor for each feature": lambda rows, y, n: {
        "id": f"r-{n}",
        "inputs": by_column(rows),
        "outputs": [tensor("predict", np.reshape(y, (-1, 1)))],
    },
    "v2 nested, as objects": lambda rows, y, n: {
        "request": {"inputs": [tensor("input-0", rows) | {"data": rows}], "outputs": [{"name": "predict"}]},
        "response": {"model_name": "m", "outputs": [tensor("predict", y)]},
    },
    "v2 as text": lambda rows, y, n: v2([tensor("input-0", rows)], y, n),
    "dataframe_split": lambda rows, y, n: databricks(
        {"dataframe_split": {"index": list(range(len(y))), "columns": NAMES, "data": rows}},
        {"predictions": y},
        n,
    ),
    "dataframe_records": lambda rows, y, n: databricks(
        {"dataframe_records": records(rows)}, {"predictions": y}
    ),
    "instances": lambda rows, y, n: databricks({"instances": rows}, {"predictions": y}),
    "columns as inputs": lambda rows, y, n: databricks(
        {"inputs": dict(zip(NAMES, np.transpose(rows).tolist(), strict=True))}, {"outputs": y}
    ),
    "a plain array": lambda rows, y, n: databricks(records(rows), y),
}


def lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


WAYS = {
    "file": lambda entries, read: read(lines(entries), "a.jsonl", feature_names=NAMES).table,
    "long file": lambda entries, read: read(lines(entries * 150), "a.jsonl", feature_names=NAMES).table[:4],
    "parquet": lambda entries, read: (
        read(pd.DataFrame(entries).to_parquet(), "a.parquet", feature_names=NAMES).table
    ),
    "request": lambda entries, _: decode(json.dumps(entries).encode(), "application/json", NAMED).table,
    "requests": lambda entries, _: (
        decode_many([lines([one]) for one in entries], "application/json", NAMED)[0].table
    ),
    "records": lambda entries, _: to_table(entries, NAMED),
    "pandas": lambda entries, _: to_table(pd.DataFrame(entries), NAMED),
    "polars": lambda entries, _: to_table(pl.DataFrame(entries), NAMED),
}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("way", WAYS)
def test_each_log_gives_its_rows_whichever_way_it_comes(read, log, way):
    table = WAYS[way]([LOGS[log](ROWS, SCORES, n) for n in range(2)], read)
    assert table.select([*NAMES, "prediction"]).to_pydict() == {
        "amount": [12.5, 980.25] * 2,
        "age": [31, 47] * 2,
        "prediction": SCORES * 2,
    }


def test_a_table_of_requests_as_csv(read):
    text = pd.DataFrame([LOGS["dataframe_split"](ROWS, SCORES, 0)]).to_csv(index=False)
    envelope = {"databricks_request_id": "r-0", "timestamp_ms": 1772359200000, "status_code": 200}
    assert read(text).table.to_pylist() == [
        envelope | row | {"prediction": score} for row, score in zip(records(ROWS), SCORES, strict=True)
    ]


@pytest.mark.parametrize("log", ["capture of CSV", "v2 with a tensor for each feature", "dataframe_split"])
def test_a_shift_in_a_log_is_found(tmp_path, log):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 4, 2))
    values[1500:, :, 1] += 1
    entries = [LOGS[log](rows.tolist(), rng.random(4).tolist(), n) for n, rows in enumerate(values)]
    (tmp_path / "a.jsonl").write_bytes(lines(entries))
    result = driftkeel.replay(tmp_path / "a.jsonl", window=200, feature_names=NAMES)
    assert [list(incident.features) for incident in result.incidents] == [["age"]]


def rows_of(entry, **options):
    return decode(json.dumps(entry).encode(), "application/json", ReadOptions(**options)).table.to_pylist()


@pytest.mark.parametrize(
    ("entry", "rows"),
    [
        ({"inputs": [tensor("a", [1, 2]) | {"shape": ["2", 1.0]}]}, [{"a": 1}, {"a": 2}]),
        ({"instances": [{"é": 1}, {"e\u0301": 2}]}, [{"é": 1}, {"é": 2}]),
        ({"instances": [[1, 2], [3, 4]]}, [{"x0": 1, "x1": 2}, {"x0": 3, "x1": 4}]),
        ({"inputs": [tensor("a", [[1, 2]]), tensor("b", ["u"], "BYTES")]}, [{"a.0": 1, "a.1": 2, "b": "u"}]),
        ({"inputs": [tensor("e", [[0.5] * 384])], "outputs": [{"name": "p"}]}, [{"e": [0.5] * 384}]),
        (
            {"request": '{"a": 1}', "response": "[0.1, 0.9]"},
            [{"a": 1, "prediction.0": 0.1, "prediction.1": 0.9}],
        ),
        (
            {"request": '{"a": 1}', "response": '{"predictions": [1], "probabilities": [0.8]}', "a": 2},
            [{"a": 2, "prediction": 1, "prediction.probabilities": 0.8, "request.a": 1}],
        ),
        ({"request": '{"a": 1}', "response": '{"error": "x"}'}, [{"response.error": "x", "a": 1}]),
        (
            {"request": "[[1], [2]]", "response": "[1, 2, 3]"},
            [{"response": "[1, 2, 3]", "x0": n} for n in (1, 2)],
        ),
        ({"request": None, "response": '{"predictions": [1]}'}, [{"prediction": 1}]),
        (
            {
                "request": '{"messages": [{"content": "Hi"}]}',
                "response": '{"choices": [{"message": {"content": "Yo"}}]}',
            },
            [{"prompt": "Hi", "prediction": "Yo"}],
        ),
        (
            {"specversion": "1.0", "type": "org.kubeflow.serving.inference.request", "id": "7", "time": "t"}
            | {"data": {"inputs": [tensor("a", [1])]}},
            [{"request_id": "7", "time": "t", "a": 1}],
        ),
        ({"features": '{"a": 1, "b": {"c": "u"}}', "n": 2}, [{"features.a": 1, "features.b.c": "u", "n": 2}]),
        (
            {"request": "GET /", "inputs": 3, "instances": 2},
            [{"request": "GET /", "inputs": 3, "instances": 2}],
        ),
        ({"request": "[1] is a footnote, as is [2]"}, [{"request": "[1] is a footnote, as is [2]"}]),
        ({"request": {"a": 1}, "n": 2}, [{"request.a": 1, "n": 2}]),
    ],
)
def test_how_columns_are_named(entry, rows):
    assert rows_of(entry) == rows


def test_ground_truth_has_the_id_of_its_request():
    truth = {"groundTruthData": {"data": "1", "encoding": "CSV"}, "eventMetadata": {"eventId": "e-0"}}
    ids = [rows_of(entry)[0]["eventMetadata.inferenceId"] for entry in (truth, capture("1,2", "0.5"))]
    assert ids == ["e-0", "e-0"]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (capture("1,2,3", "0.5"), "each of 2 names"),
        (capture(b"\x89PNG", "0.5", "image/png", "BASE64"), "content type"),
        (capture(npy([[1.0, 2.0]])[:-3], "0.5", "application/x-npy", "BASE64"), "do not match"),
        ({"inputs": [tensor("a", [1, 2]) | {"shape": [10**12, 2]}]}, "do not fill"),
        ({"inputs": [tensor("a", [1, 2]), tensor("b", [1, 2, 3])]}, "first dimension"),
        ({"inputs": [{"name": "a", "shape": [1], "datatype": "FP32"}]}, "binary extension"),
        ({"request": '{"instances": [[1,'}, "not valid JSON"),
        ({"instances": []}, "no rows"),
    ],
)
def test_an_unreadable_request_is_set_aside_whole_and_costs_no_other(read, entry, reason):
    entries = [capture("1,2", "0.5"), entry, capture("3,4", "0.5")]
    for batch in read(lines(entries), "a.jsonl", feature_names=NAMES), to_batch(entries, NAMED):
        (reject,) = batch.rejects
        assert (batch.table["amount"].to_pylist(), json.loads(reject.text)) == ([1, 3], entry)
        assert reason in reject.reason
        assert reject.origin.endswith(" 2")
    with pytest.raises(InputError, match=reason):
        decode_many([lines([entry])], "application/json", NAMED)


def test_each_small_request_is_told_how_many_rows_it_gave():
    bodies = [lines([capture(csv(ROWS * n), "0.5")]) for n in (1, 3)]
    assert decode_many(bodies, "application/json", NAMED)[1] == [2, 6]


def test_a_monitor_takes_one_entry_at_a_time():
    monitor = driftkeel.Monitor(window=2)
    monitor.update({"inputs": by_column(ROWS)})
    monitor.update(capture(csv(ROWS), "0.5"))
    assert monitor.result().report.rows == 4


@pytest.mark.parametrize("name", ["request", "extra"])
def test_a_decimal_comma_beside_json_text_is_read_once(name):
    table = to_table({name: ['{"a": 1}'], "fee": ["1,234"]}, ReadOptions(decimal=","))
    assert table["fee"].to_pylist() == ["1.234"]


@pytest.mark.parametrize("keys", [("requestBody", "responseBody"), ("RequestBody", "ResponseBody")])
def test_bodies_are_found_under_names_in_camel_case(keys):
    entry = dict(zip(keys, ({"instances": ROWS}, {"predictions": SCORES}), strict=True))
    assert to_table([entry], NAMED)["prediction"].to_pylist() == list(SCORES)
