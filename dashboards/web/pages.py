"""Renders pages: whole documents that hold their own style, script and images."""

import re
import shlex
from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from driftkeel.core.report import StreamReport
from driftkeel.core.wording import count
from driftkeel.dashboards import wording
from driftkeel.dashboards.web import axes, charts, status


def _asset(name: str) -> Markup:
    return Markup(files("driftkeel.dashboards").joinpath("static", name).read_text("utf-8"))


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _set_off_figures(sentence: str) -> Markup:
    """Marks the figures in brackets, so that the words of a sentence can be read first."""
    return Markup(
        re.sub(r"(?<= )\((?=[^()]*\d)[^()]*\)", r'<span class="muted">\g<0></span>', str(escape(sentence)))
    )


_STYLE, _SCRIPT = _asset("page.css"), _asset("page.js")

# Every page states this policy itself, so it holds in a saved file too.
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; "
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
_templates.globals.update(
    style=_STYLE, script=_SCRIPT, logo=_asset("logo.svg"), policy=CONTENT_SECURITY_POLICY
)
_templates.globals.update(axes=axes, charts=charts, status=status, wording=wording)
_templates.filters.update(
    thousands="{:,}".format,
    counted=count,
    decimal=wording.decimal,
    percent=wording.percent,
    moment=wording.moment,
    first_upper=wording.first_upper,
    measure=wording.measure,
    arrows=lambda text: text.replace(" -> ", " \N{RIGHTWARDS ARROW} "),
    figures=_set_off_figures,
    shell=shlex.quote,
    segment=lambda name: quote(name, safe=""),
)


def render(template: str, **context: object) -> str:
    """Fill a template from dashboards/templates. Every value is escaped unless it is `Markup`."""
    return _templates.get_template(template).render(context)


def render_overview(reports: Sequence[StreamReport], unopened: Mapping[str, str] = {}) -> str:
    """The daemon's front page. `unopened` says why each stream that has no report cannot be opened."""
    troubled = len(unopened) + sum(
        status.status(report).tone in ("critical", "warning") for report in reports
    )
    ordered = sorted(reports, key=status.urgency)
    return render("overview.html.j2", reports=ordered, troubled=troubled, unopened=unopened)


def render_stream(report: StreamReport) -> str:
    """The page that the daemon serves at /streams/NAME. It leads with the open incidents."""
    leading = wording.still_open(report.incidents)
    return render("stream.html.j2", report=report, live=True, state=status.status(report), leading=leading)


def render_report(report: StreamReport) -> str:
    """A replay's report, as one file. It leads with the worst incident, open or not."""
    state, leading = status.replay_status(report), status.gravest(report)
    return render("stream.html.j2", report=report, live=False, state=state, leading=leading)
