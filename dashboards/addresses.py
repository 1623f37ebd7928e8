"""Where the parts of a deployment find each other. The defaults are those of compose.yaml."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from driftkeel.core.errors import InputError


@dataclass(frozen=True)
class Addresses:
    page_url: str = "http://127.0.0.1:9464"
    grafana_url: str = "http://127.0.0.1:3000"
    prometheus_url: str = "http://prometheus:9090"
    runbook_url: str | None = None  # without one, alerts link to the runbook's dashboard
    dashboards_path: str = "/etc/grafana/dashboards"

    def __post_init__(self) -> None:
        for name, url in vars(self).items():
            if name.endswith("_url") and url is not None and not _is_plain_url(url):
                raise InputError(
                    f"--{name.replace('_', '-')}: {url!r} is not allowed. Give an http:// or https:// "
                    "address without spaces, braces, '$' or '#', such as https://example.org/path"
                )


def _is_plain_url(url: str) -> bool:
    """Prometheus and Grafana would read braces and dollars as templates."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.netloc) and not set(url) & set(" \t\n{}$#")


def dashboard_uid(dashboard: str) -> str:
    return f"driftkeel-{dashboard}"
