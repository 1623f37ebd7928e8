from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftkeel.connectors.files import read_table
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.values.times import event_times, is_settled, settle
from driftkeel.core.errors import InputError

MOMENT = datetime(2024, 3, 25, 15, 4, tzinfo=UTC)
SECONDS = int(MOMENT.timestamp())


def times(*columns, **options):
    table = pa.table(list(columns), [f"c{n}" for n in range(len(columns))])
    return event_times(table, table.column_names, ReadOptions(**options)).tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "2024-03-25T15:04:00Z",
            "2024-03-25 15:04",
            "2024-03-25T17:04:00.000000000+02:00",
            "20240325T150400Z",
        ],
        *["2024-03-25 10:04:00 -0500", "2024-03-25 15:04:00 UTC", "2024-03-25 16:04 CET", "2024/3/25 15:04"],
        *[
            "25/03/2024 15:04",
            "3/25/2024 3:04 PM",
            "25.03.2024 15.04.00",
            "25.03.24, 15:04",
            "25-Mar-24 15:04",
        ],
        *["March 25th, 2024 at 3:04pm", "Mon, 25 Mar 2024 15:04:00 GMT", "Mon Mar 25 15:04:00 2024"],
        *["25/Mar/2024:08:04:00 -0700", "2024-03-25T16:04:00+01:00[Europe/Paris]", "2024-03-25 15:04:00,000"],
        *[SECONDS, SECONDS * 10**3, SECONDS * 10**6, SECONDS * 10**9, float(SECONDS), str(SECONDS)],
        *[
            20240325150400,
            202403251504,
            MOMENT,
            MOMENT.replace(tzinfo=None),
            MOMENT.astimezone(ZoneInfo("Asia/Tokyo")),
        ],
    ],
)
def test_one_moment_in_any_spelling(cell):
    assert times([cell]) == [SECONDS]


@pytest.mark.parametrize("day", ["2024-03-25", "25.03.2024", "25 March 2024", 20240325, date(2024, 3, 25)])
@pytest.mark.parametrize("clock", ["15:04", "15.04.00", "3:04 pm", 1504, time(15, 4)])
def test_a_date_and_a_time_of_day(day, clock):
    assert times([day], [clock]) == [SECONDS]
    assert times([day]) == [SECONDS - 15 * 3600 - 240]


def test_hours_and_calendar_parts():
    assert times(["2024-03-25"] * 3, [15, 15.0, 24]) == [
        SECONDS - 240,
        SECONDS - 240,
        SECONDS + 9 * 3600 - 240,
    ]
    assert times([2024], [3], [25], [15], [4]) == [SECONDS]
    assert np.isnan(times([2023], [2], [29])).all()


@pytest.mark.parametrize(
    "cell", [None, "soon", "2024-02-30", "2024-03-25 25:00", "2024-03-25 10:00 XYZ", "1e300"]
)
def test_an_unusable_time_costs_its_row_only(cell):
    first, second = times(["2024-03-25 15:04", cell])
    assert first == SECONDS
    assert np.isnan(second)


def test_day_and_month_are_never_guessed():
    first_of_february = datetime(2024, 2, 1, tzinfo=UTC).timestamp()
    assert (
        times(["01/02/2024", "13/02/2024"])[0]
        == times(["01/02/2024"], day_first=True)[0]
        == first_of_february
    )
    assert (
        times(["02/01/2024", "02/13/2024"])[0]
        == times(["02/01/2024"], day_first=False)[0]
        == first_of_february
    )
    for cells in ["01/02/2024"], ["01/02/2024", "13/01/2024", "01/13/2024"]:
        with pytest.raises(InputError, match="day_first"):
            times(cells)


def test_what_one_batch_proves_serves_the_others():
    early, late = pa.table({"at": ["01/02/2024"]}), pa.table({"AT": ["13/02/2024"]})
    assert not is_settled(early, ["at"], settle(early, ["at"], ReadOptions()))
    assert is_settled(early, ["at"], settle(late, ["at"], ReadOptions()))
    elapsed = settle(pa.table({"at": [0, 1]}), ["at"], ReadOptions())
    assert event_times(pa.table({"at": [45_000]}), ["at"], elapsed) == [45_000]


def test_spreadsheet_days_need_the_option():
    serial = 45376 + (15 * 60 + 4) / 1440
    assert times([serial], time_numbers="excel") == [SECONDS]
    with pytest.raises(InputError, match="time_numbers"):
        times([serial])


def test_daylight_saving():
    cells = ["2024-10-27 02:30", "2024-03-31 02:30", "2024-07-01 12:00", "2024-07-01 12:00Z"]
    expected = ["2024-10-27 00:30Z", "2024-03-31 01:00Z", "2024-07-01 10:00Z", "2024-07-01 12:00Z"]
    assert times(cells, timezone="Europe/Rome") == [
        datetime.fromisoformat(cell).timestamp() for cell in expected
    ]


@given(
    st.datetimes(datetime(1975, 1, 1), datetime(2036, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%b %d, %Y %I:%M:%S.%f %p"]),
    st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe"]),
)
def test_times_equal_pythons_whatever_else_is_in_the_batch(moment, pattern, zone):
    local = moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(fold=0)
    expected = (local - datetime(1970, 1, 1, tzinfo=UTC)) / timedelta(seconds=1)
    for others in [], ["rubbish"]:
        assert times([local.strftime(pattern), *others], timezone=zone, day_first=True)[0] == expected


@pytest.mark.parametrize(
    ("name", "columns", "first"),
    [
        ("AirQualityUCI.csv", ["Date", "Time"], "2004-03-10 18:00Z"),
        ("bike_sharing_hour.csv", ["dteday", "hr"], "2011-01-01 00:00Z"),
    ],
)
def test_real_files_with_two_time_columns(shared, name, columns, first):
    found = event_times(
        read_table([str(shared / "data/raw" / name)], ReadOptions()).table, columns, ReadOptions()
    )
    assert found[0] == datetime.fromisoformat(first).timestamp()
    assert np.diff(found).min() == np.median(np.diff(found)) == 3600
