"""The real-data study: four selectors on whichever of the paper's 25 tables are at hand."""

from dataclasses import replace
from typing import Any

import pandas as pd

from driftkeel.core.dataset import Dataset
from driftkeel.core.profile.protocol import BUDGETS, gate
from driftkeel.core.profile.result import PRINCIPAL_K
from driftkeel.monitor.studies.findings import (
    PaperComparison,
    ResultFigure,
    ResultTable,
    StudyResult,
    agreeing,
    compare,
)
from driftkeel.monitor.studies.resampling import PAPER
from driftkeel.monitor.studies.resampling import roster_figures as figures
from driftkeel.monitor.studies.resampling import roster_tables as roster
from driftkeel.monitor.studies.resampling.roster_variants import (
    AS_STATED,
    MAIN,
    SEARCH,
    VariantTask,
    run_trial,
)
from driftkeel.monitor.studies.run import NoDataError, Study, StudyContext

QUICK_TABLES = 2
SEARCHED = ("colon", "PeriodChanger", "hepatitis")  # small, and to be had as the authors' own files
QUANTITIES = {"score": ("AUC", 0.02), "jaccard": ("Jaccard", 0.005), "kuncheva": ("Kuncheva", 0.005)}
SHOWN = ["table", "selector", "variant", "score", "score_sd", "jaccard", "kuncheva"]

NOTES = [
    "Every table is profiled as by `driftkeel profile --paper`. A value agrees if it is within 0.02 in "
    "AUC, or 0.005 in Jaccard or Kuncheva; a ratio to random selection, if its Jaccard value does. The "
    "spread is the standard deviation over resamples for AUC, and half of Nogueira's 95% interval for "
    "Kuncheva.",
    "ReliefF is run twice. The paper states 10 neighbours, but its authors' code takes the smaller of that "
    "and the number of classes, which is 2.",
    "For LASSO_Stability the authors' code standardises the columns, draws halves without replacement, and "
    "leaves tied features as a quicksort does. The text states none of this, and --paper follows the "
    "code. Where many features tie, the result depends on the order of the columns.",
    "Most of these tables exist in several codings. A copy other than the authors' may differ in every "
    "figure. A table on which mRMR, which draws no random number, differs is taken for such a copy, and is "
    "not judged.",
]


def _conduct(run: StudyContext) -> StudyResult:
    paths = roster.locate(run.data)
    if not paths:
        raise NoDataError(
            "--data must name a folder with some of the paper's tables, as Parquet, CSV or .mat: "
            f"{', '.join(roster.NAMES)}. They are in {roster.ARCHIVE}. Without --data, those that the "
            "'studies' extra brings are used."
        )
    tables = {name: roster.load(paths[name]) for name in list(paths)[: QUICK_TABLES if run.quick else None]}
    cells = _profile(run, tables)
    principal = cells[cells["k"] == PRINCIPAL_K]
    main = principal[principal["variant"].isin([variant.label for variant in MAIN])]
    core = main[main["table"].isin(roster.CORE)]
    missing = [
        {"table": name, "source": roster.where_to_get(name)} for name in roster.NAMES if name not in paths
    ]
    sheets = [
        ResultTable("table-2", "Table 2. The core tables at k = 10", core[SHOWN]),
        ResultTable(
            "table-a1",
            "Table A1. Their ratio to random selection",
            core[[*SHOWN[:3], "jaccard", "random_ratio"]],
        ),
        ResultTable(
            "table-a2",
            "Table A2. The roster at k = 10",
            main[[*SHOWN, "adjusted", "tied"]],
            "`tied` is the share of resamples in which features tied for the last place.",
        ),
        ResultTable("table-a3", "Table A3. Budgets that are skipped", _skipped(tables)),
        ResultTable("causes", "Kuncheva at k = 10 under other readings of the selectors", _causes(principal)),
        ResultTable("missing", "Tables that were not found", pd.DataFrame(missing)),
        ResultTable(
            "profiles", "Every table, variant and budget", cells.drop(columns="frequency"), on_page=False
        ),
    ]
    same = _same_data(main)
    comparisons = [
        each
        for row in main.to_dict("records")
        for each in (_compare(row) if row["table"] in same else map(_of_another_copy, _compare(row)))
    ]
    comparisons += _compare_periphery(main[main["table"].isin(same)]) + [
        _compare_skips(*table) for table in tables.items() if table[0] in set(same) - set(roster.CORE)
    ]
    return StudyResult(
        comparisons,
        [sheet for sheet in sheets if len(sheet.frame)],
        _plates(main),
        NOTES,
        _conclusion(main, same),
    )


def _same_data(main: pd.DataFrame) -> list[str]:
    """The tables on which mRMR, which draws no random number, gives the published figures."""
    rows = main[main["selector"] == "mrmr"].to_dict("records")
    return [row["table"] for row in rows if all(each.agrees for each in _compare(row))]


def _of_another_copy(comparison: PaperComparison) -> PaperComparison:
    note = f"{comparison.note} This copy of the table does not seem to be the authors'.".strip()
    return replace(comparison, agrees=None, note=note)


def _conclusion(main: pd.DataFrame, same: list[str]) -> str:
    found = f"Of its {len(roster.NAMES)} real tables, {main['table'].nunique()} are at hand"
    if not same:
        return f"{found}, and none seems to be the authors' copy."
    readings = main[main["table"].isin(same) & (main["selector"] != "mrmr")].groupby(["selector", "variant"])
    tallies = [
        f"{agreeing([each for row in rows.to_dict('records') for each in _compare(row)])} for {selector}"
        + (f" with {variant}" if variant != AS_STATED else "")
        for (selector, variant), rows in readings
    ]
    return (
        f"{found}. mRMR gives the published values on {len(same)}, which are taken for the authors' own. "
        f"The values that agree there are {'; '.join(tallies)}."
    )


def _profile(run: StudyContext, tables: dict[str, Dataset]) -> pd.DataFrame:
    trials = []
    for name, data in tables.items():
        budgets, _ = gate(data, BUDGETS)
        if PRINCIPAL_K not in budgets or data.width == PRINCIPAL_K:
            raise NoDataError(f"{name} is too small to be the paper's table: {data.rows} by {data.width}.")
        trials += [
            VariantTask(name, data, variant, [PRINCIPAL_K] if run.quick else budgets, run.seed)
            for variant in MAIN
        ]
        if name in SEARCHED and not run.quick:
            trials += [VariantTask(name, data, variant, [PRINCIPAL_K], run.seed) for variant in SEARCH]
    return pd.DataFrame([row for rows in run.map(run_trial, trials) for row in rows])


def _compare(row: dict[str, Any]) -> list[PaperComparison]:
    published, core = roster.PUBLISHED.loc[row["table"], row["selector"]], row["table"] in roster.CORE
    subject, note = (
        f"{row['table']}, {row['selector']}",
        "" if row["variant"] == AS_STATED else row["variant"],
    )
    spreads = {"score": row["score_sd"], "kuncheva": row["nogueira"] - row["nogueira_low"]}
    comparisons = [
        compare(
            "Table 2" if core else "Table A2",
            f"{subject}: {label}",
            row[column],
            published[column],
            tolerance=tolerance,
            spread=spreads.get(column),
            note=note,
        )
        for column, (label, tolerance) in QUANTITIES.items()
    ]
    if core:
        ours, theirs = (f"{values['random_ratio']:.1f}" for values in (row, published))
        agrees = abs(row["jaccard"] - published["jaccard"]) <= QUANTITIES["jaccard"][1]
        comparisons.append(
            PaperComparison("Table A1", f"{subject}: ratio to random", ours, theirs, bool(agrees), note)
        )
    return comparisons


def _compare_periphery(main: pd.DataFrame) -> list[PaperComparison]:
    comparisons = []
    for row in main.query("table == 'colon' and selector == 'etree'").to_dict("records"):
        counts = {
            "ever selected": (len(row["frequency"]), 61),
            "at 0.6": (row["recurrent_0.6"], 5),
            "at 0.8": (row["recurrent_0.8"], 2),
        }
        for label, (ours, theirs) in counts.items():
            comparisons.append(
                PaperComparison(
                    "Figure 4", f"colon, etree: features {label}", str(ours), str(theirs), ours == theirs
                )
            )
    return comparisons


def _compare_skips(name: str, data: Dataset) -> PaperComparison:
    skips = [each.k for each in gate(data, BUDGETS)[1]], roster.PUBLISHED_SKIPS.get(name, ())
    ours, theirs = (", ".join(map(str, budgets)) or "none" for budgets in skips)
    return PaperComparison("Table A3", f"{name}: budgets skipped", ours, theirs, ours == theirs)


def _skipped(tables: dict[str, Dataset]) -> pd.DataFrame:
    return pd.DataFrame(
        {"table": name} | vars(each) for name, data in tables.items() for each in gate(data, BUDGETS)[1]
    )


def _causes(principal: pd.DataFrame) -> pd.DataFrame:
    searched = principal[principal["table"].isin(SEARCHED) & (principal["selector"] != "mrmr")]
    grouped = searched.groupby(["table", "selector", "variant"], sort=False)["kuncheva"]
    causes = grouped.agg(runs="size", lowest="min", kuncheva="mean", highest="max").reset_index()
    published = roster.PUBLISHED["kuncheva"].rename("published")
    return causes.join(published, on=["table", "selector"]).sort_values(["selector", "table"], kind="stable")


def _plates(main: pd.DataFrame) -> list[ResultFigure]:
    table = main["table"].iloc[0]  # colon, if it is there
    first = main[(main["table"] == table) & (main["variant"] == AS_STATED)]
    frequencies = dict(zip(first["selector"], first["frequency"], strict=True))
    return [
        ResultFigure(
            "figure-4",
            f"Figure 4. ETree's frequency profile on {table} at k = 10.",
            figures.periphery(frequencies["etree"]),
        ),
        ResultFigure(
            "figure-a3", f"Figure A3. The cutoff sweep on {table} at k = 10.", figures.sweep(frequencies)
        ),
        ResultFigure(
            "figure-a4",
            "Figure A4. Kuncheva's index at k = 10, with the published value in brackets.",
            figures.heat_map(main),
        ),
    ]


STUDY = Study("Resampling profiles of real tables", PAPER, _conduct)
