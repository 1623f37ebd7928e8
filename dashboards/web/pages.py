"""Renders pages: whole documents that hold their own style, scripts and images."""

import shlex
import zlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from driftkeel.core import wording
from driftkeel.core.wording import count, number
from driftkeel.dashboards.web import charts, coverage, model_charts, status, stream_charts
from driftkeel.dashboards.web.column_charts import column_charts
from driftkeel.dashboards.web.incident_charts import evidence
from driftkeel.dashboards.web.view import View


def _asset(*names: str) -> Markup:
    folder = files("driftkeel.dashboards").joinpath("static")
    return Markup("\n".join(folder.joinpath(name).read_text("utf-8") for name in names))


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


_STYLE, _SCRIPT = _asset("page.css"), _asset("page.js")
_LICENCES = Markup("/*\n{}*/\n".format(_asset("vendor/d3.LICENSE", "vendor/plot.LICENSE")))
_STREAM_SCRIPT = _LICENCES + _asset(
    "vendor/d3.min.js",
    "vendor/plot.umd.min.js",
    "vendor/idiomorph.min.js",
    "charts.js",
    "views.js",
    "actions.js",
)

# Every page states this policy itself, so it holds in a saved file too.
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; "
    f"script-src {_digest(_SCRIPT)} {_digest(_STREAM_SCRIPT)}; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
)

_templates = Environment(
    loader=PackageLoader("driftkeel.dashboards"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(style=_STYLE, script=_SCRIPT, stream_script=_STREAM_SCRIPT, bare=False)
_templates.globals.update(logo=_asset("logo.svg"), policy=CONTENT_SECURITY_POLICY)
_templates.globals.update(coverage=coverage, status=status, wording=wording)
_templates.globals.update(
    charts=charts, stream_charts=stream_charts, model_charts=model_charts, evidence=evidence
)
_templates.filters.update(
    thousands="{:,}".format,
    counted=count,
    decimal=wording.decimal,
    percent=wording.whole_percent,
    moment=wording.moment,
    first_upper=wording.first_upper,
    measure=wording.measure,
    metric=model_charts.metric_title,
    figure=lambda value: wording.decimal(value, 3) if abs(value) < 10 else number(value),
    arrows=wording.arrows,
    breakable=lambda name: escape(name).replace("_", Markup("_<wbr>")),
    shell=shlex.quote,
    segment=lambda name: quote(name, safe=""),
)


def render(template: str, **context: object) -> str:
    """Fill a template from dashboards/templates. Every value is escaped unless it is `Markup`."""
    return _templates.get_template(template).render(context)


def render_overview(views: Sequence[View], unopened: Mapping[str, str] = {}, bare: bool = False) -> str:
    """The daemon's front page. `unopened` says why each stream that has no report cannot be opened.

    A `bare` page has no style or script. It is what a page that is open already refreshes itself from.
    """
    troubled = len(unopened) + sum(status.status(view).tone in ("critical", "warning") for view in views)
    ordered = sorted(views, key=status.urgency)
    return render("overview.html.j2", views=ordered, troubled=troubled, unopened=unopened, bare=bare)


def render_stream(view: View, incident: int | None = None, bare: bool = False) -> str:
    """The page that the daemon serves at /streams/NAME. It has the charts of `incident`, however old."""
    leading, state = wording.still_open(view.report.incidents), status.status(view)
    return render("stream.html.j2", view=view, state=state, leading=leading, asked=incident, bare=bare)


def render_column(view: View, name: str) -> str:
    """What a stream's page shows in place of itself, at #column-NAME."""
    return render("column.html.j2", view=view, name=name, drawings=column_charts(view, name))


def render_report(view: View) -> str:
    """A replay's report, as one file. It leads with the worst incident, open or not.

    Each column's view is in it, compressed, so that thousands of them neither fill it nor slow its opening.
    """
    packed = [
        (name, b64encode(zlib.compress(render_column(view, name).encode())).decode()) for name in view.columns
    ]
    state, leading = status.replay_status(view), status.gravest(view.report)
    return render("stream.html.j2", view=view, state=state, leading=leading, asked=None, packed=packed)


def render_refusal(code: int, reason: str, home: str) -> str:
    return render("refusal.html.j2", code=code, phrase=HTTPStatus(code).phrase, reason=reason, home=home)
