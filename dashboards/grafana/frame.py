"""What the dashboards have in common: variables, links and annotations."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

from driftkeel.dashboards import catalogue as m
from driftkeel.dashboards.addresses import dashboard_uid
from driftkeel.dashboards.grafana.panels import DATASOURCE

TAG = "driftkeel"


def of_stream(metric: m.MetricDefinition, *matchers: str) -> str:
    """The series of the stream that the dashboard's variable names."""
    labels = ", ".join(['stream="$stream"', *matchers])
    return f"{metric}{{{labels}}}"


def board(name: str, title: str, panels: Sequence[Builder[model.Panel]]) -> dashboard.Dashboard:
    siblings = dashboard.DashboardLink("Driftkeel").type(model.DashboardLinkType.DASHBOARDS).tags([TAG])
    built = dashboard.Dashboard(f"Driftkeel: {title}").uid(dashboard_uid(name)).tags([TAG])
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        built.with_panel(panel)
    return built.link(siblings.include_vars(True).keep_time(True))


def live_board(name: str, title: str, panels: Sequence[Builder[model.Panel]]) -> dashboard.Dashboard:
    """A dashboard whose datasource is a variable, so that it can be imported into any Grafana."""
    return (
        board(name, title, panels)
        .time("now-3h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Datasource").type("prometheus"))
    )


def stream_board(
    name: str, title: str, panels: Sequence[Builder[model.Panel]], page_url: str
) -> dashboard.Dashboard:
    """A dashboard of one stream, with its incidents and schema changes marked on every chart."""
    stream = (
        dashboard.QueryVariable("stream")
        .label("Stream")
        .datasource(DATASOURCE)
        .query(f"label_values({m.ROWS}, stream)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    page = (
        dashboard.DashboardLink("Before and after").type(model.DashboardLinkType.LINK).icon("external link")
    )
    incidents = _annotation("Incidents", "red", of_stream(m.INCIDENT), "{{severity}}: {{kind}} {{feature}}")
    changes = _annotation(
        "Schema changes", "purple", f"{of_stream(m.SCHEMA_CHANGE_TIME)} * 1000", "{{feature}} {{change}}"
    )
    return (
        live_board(name, title, panels)
        .with_variable(stream)
        .link(page.url(f"{page_url}/streams/${{stream}}").target_blank(True))
        .annotation(incidents.text_format("{{summary}}. Since {{since}}.").tag_keys("kind,segment"))
        .annotation(changes.use_value_for_time(True))
    )


def _annotation(name: str, colour: str, query: str, title: str) -> dashboard.AnnotationQuery:
    marks = dashboard.AnnotationQuery().name(name).datasource(DATASOURCE).enable(True).icon_color(colour)
    return marks.expr(query).title_format(title).step("30s")
