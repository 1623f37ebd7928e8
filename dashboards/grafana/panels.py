"""The few kinds of panel that the dashboards use, each in one style. Widths are in 24ths of a row."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    timeseries,
)
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = TypeVar("Panel", timeseries.Panel, stat.Panel, tables.Panel, bargauge.Panel, statetimeline.Panel)
Queries = Mapping[str, str]  # PromQL by legend


def _panel(panel: Panel, title: str, description: str, width: int, height: int) -> Panel:
    return panel.title(title).description(description).datasource(DATASOURCE).span(width).height(height)


def _queries(queries: Queries) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(letter).datasource(DATASOURCE).expr(query).legend_format(legend)
        for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]


def thresholds(base: str, steps: Mapping[float, str] | None = None) -> dashboard.ThresholdsConfig:
    """The colour `base`, and another from each value in `steps` upward."""
    levels = [model.Threshold(value, colour) for value, colour in [(None, base), *(steps or {}).items()]]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def value_names(names: Mapping[str, tuple[str, str]]) -> list[model.ValueMapping]:
    """For each value, the text and colour to show it in."""
    results = {value: model.ValueMappingResult(text, colour) for value, (text, colour) in names.items()}
    return [model.ValueMap(results)]


def override(
    names: Sequence[str], settings: Mapping[str, object | None]
) -> tuple[model.MatcherConfig, list[model.DynamicConfigValue]]:
    """Settings for the named fields alone. Grafana's schema admits only objects here; None unsets one."""
    matcher = model.MatcherConfig("byNames", {"mode": "include", "names": list(names)})
    return matcher, [model.DynamicConfigValue(name, value) for name, value in settings.items()]


def fixed(colour: str) -> model.FieldColor:
    return model.FieldColor(model.FieldColorModeId.FIXED, colour)


def colouring(mode: model.FieldColorModeId) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(mode)


def _legend(shown: bool) -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(shown).display_mode(options.LegendDisplayMode.LIST)
    return legend.placement(options.LegendPlacement.BOTTOM)


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def lines(title: str, description: str, queries: Queries, unit: str, width: int = 12) -> timeseries.Panel:
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI)
    return (
        _panel(timeseries.Panel(), title, description, width, 8)
        .targets([query.range() for query in _queries(queries)])
        .unit(unit)
        .axis_soft_min(0)
        .color_scheme(colouring(model.FieldColorModeId.PALETTE_CLASSIC))
        .line_width(2)
        .show_points(options.VisibilityMode.NEVER)
        .legend(_legend(True))
        .tooltip(tooltip.sort(options.SortOrder.DESCENDING))
    )


def banded(title: str, description: str, queries: Queries, width: int) -> timeseries.Panel:
    """A line named "score", between dashed ones named "lower" and "upper"."""
    edge_style = {"color": fixed("gray"), "custom.lineStyle": {"fill": "dash", "dash": [6, 6]}}
    return (
        lines(title, description, queries, "none", width)
        .with_override(*override(["upper", "lower"], edge_style))
        .with_override(*override(["score"], {"color": fixed("blue")}))
    )


def number(title: str, description: str, queries: Queries, unit: str = "short", width: int = 4) -> stat.Panel:
    return (
        _panel(stat.Panel(), title, description, width, 4)
        .targets([query.instant() for query in _queries(queries)])
        .unit(unit)
        .no_value("Not known")
        .reduce_options(_latest())
        .graph_mode(options.BigValueGraphMode.NONE)
        .thresholds(thresholds("text"))
    )


def bars(title: str, description: str, queries: Queries, width: int = 12) -> bargauge.Panel:
    """Shares from 0 to 1."""
    return (
        _panel(bargauge.Panel(), title, description, width, 10)
        .targets([query.instant() for query in _queries(queries)])
        .unit("percentunit")
        .min(0)
        .max(1)
        .reduce_options(_latest())
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .legend(_legend(False))
        .thresholds(thresholds("blue"))
    )


def states(title: str, description: str, queries: Queries, height: int = 8) -> statetimeline.Panel:
    """A coloured strip for each series, across the whole row."""
    return (
        _panel(statetimeline.Panel(), title, description, 24, height)
        .targets([query.range() for query in _queries(queries)])
        .color_scheme(colouring(model.FieldColorModeId.FIXED))  # by thresholds, it would ignore value names
        .fill_opacity(90)
        .line_width(0)
        .show_value(options.VisibilityMode.NEVER)
        .legend(_legend(True))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.SINGLE))
    )


def table(title: str, description: str, query: str, labels: Sequence[str], width: int = 24) -> tables.Panel:
    """A row for each series, with these labels as its columns."""
    keep = {"include": {"names": list(labels)}}
    arrange = {
        "indexByName": {label: at for at, label in enumerate(labels)},
        "renameByName": {label: label.capitalize() for label in labels},
    }
    return (
        _panel(tables.Panel(), title, description, width, 6)
        .targets([one.instant().format(PromQueryFormat.TABLE) for one in _queries({"__auto": query})])
        .no_value("None")
        .with_transformation(model.DataTransformerConfig("filterFieldsByName", options=keep))
        .with_transformation(model.DataTransformerConfig("organize", options=arrange))
    )
