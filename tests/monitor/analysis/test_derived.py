import numpy as np
import pandas as pd
import pytest

import driftkeel

WINDOW, BASELINE = 200, 16
ENGLISH = "the parcel was late and the box had been opened but the driver said that this is normal here"
GERMAN = "das paket kam zu spät und der karton war offen aber der fahrer sagte dass sei hier normal"


def rows(windows, seed, words=ENGLISH):
    random, count = np.random.default_rng(seed), windows * WINDOW
    return pd.DataFrame(
        {
            "id": [f"r{seed}-{row}" for row in range(count)],
            "x": random.normal(size=count),
            "z": random.normal(size=count),
            "embedding": list(random.normal(np.linspace(-1, 1, 24), 1, (count, 24))),
            "review": [
                " ".join(random.choice(words.split(), size)) for size in random.integers(6, 20, count)
            ],
            "tags": [
                list(random.choice(["red", "sale", "new"], size)) for size in random.integers(1, 4, count)
            ],
        }
    )


NORMAL, LATER = rows(BASELINE, 0), rows(4, 1)


def monitor(**settings):
    watching = driftkeel.Monitor(window=WINDOW, **settings)
    watching.update(NORMAL)
    return watching


def test_steady_lists_and_text_are_watched_quietly_and_are_no_features():
    report = driftkeel.replay(pd.concat([NORMAL, LATER]), window=WINDOW).report
    assert report.incidents == []
    assert [name for name, kind in report.columns.items() if kind == "derived"] == [
        "embedding",
        "review",
        "tags",
    ]
    assert set(report.evidence) == {"x", "z", "embedding", "review", "tags"}
    assert set(report.selected) <= {"x", "z"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "values", "words"),
    [
        ("embedding", LATER.embedding.map(lambda v: v - np.linspace(-1, 1, 24)), " of embedding "),
        ("embedding", LATER.embedding * 0, " of embedding is stuck at 0"),
        ("embedding", LATER.embedding * 10, "times its usual size"),
        ("embedding", LATER.embedding.map(lambda v: v[:12]), "the dimension of embedding"),
        ("review", "", "review is now always missing"),
        ("review", rows(4, 1, GERMAN).review, " of review "),
        ("tags", LATER.tags.map(lambda tags: [tag.upper() for tag in tags]), "the items of tags"),
    ],
)
def test_a_change_is_one_incident_under_the_columns_own_name(column, values, words):
    later = LATER.assign(**{column: values})
    for incidents in (monitor().update(later), driftkeel.compare(NORMAL, later).incidents):
        assert [(each.features, each.severity) for each in incidents] == [([column], "warning")]
        assert words in incidents[0].summary


def test_a_muted_or_dropped_column_takes_its_parts_with_it():
    watching = monitor()
    watching.mute("embedding", duration="1h")
    assert watching.update(LATER.assign(embedding=LATER.embedding * 0)) == []
    (incident,) = watching.update(rows(2, 2).drop(columns="review"))
    assert (incident.summary, incident.features) == ("review was dropped", ["review"])


def test_an_accepted_dimension_is_learnt_and_watched_again():
    def short(table, factor=1):
        return table.assign(embedding=table.embedding.map(lambda v: v[:12] * factor))

    watching = monitor()
    watching.update(short(LATER))
    watching.accept()
    assert watching.update(short(rows(16, 2))) == []
    assert [each.features for each in watching.update(short(rows(2, 3), 0))] == [["embedding"]]


def test_parts_outlast_a_restart_and_an_erased_item_does_not(tmp_path):
    secret = NORMAL.assign(tags=[["zanzibar"], *NORMAL.tags[1:]])
    with driftkeel.Monitor(window=WINDOW, id="id", store=tmp_path) as watching:
        watching.update(secret)
        watching.erase("r0-0")
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"zanzibar" in path.read_bytes()]
    with driftkeel.Monitor(window=WINDOW, id="id", store=tmp_path) as watching:
        opened = watching.update(LATER.assign(embedding=LATER.embedding * 0))
    assert [each.features for each in opened] == [["embedding"]]
