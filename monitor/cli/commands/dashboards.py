"""`driftkeel dashboards`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from driftkeel.dashboards.addresses import Addresses
from driftkeel.monitor.cli.options import Json


def command(
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="The folder to write into.")],
    page_url: Annotated[
        str, Option(metavar="URL", help="The daemon, as a person's browser reaches it.")
    ] = Addresses.page_url,
    grafana_url: Annotated[
        str, Option(metavar="URL", help="Grafana, as a person's browser reaches it.")
    ] = Addresses.grafana_url,
    prometheus_url: Annotated[
        str, Option(metavar="URL", help="Prometheus, as Grafana reaches it.")
    ] = Addresses.prometheus_url,
    runbook_url: Annotated[
        str | None, Option(metavar="URL", help="Your copy of runbook.md. Default: the runbook in Grafana.")
    ] = None,
    dashboards_path: Annotated[
        str, Option(metavar="PATH", help="Where Grafana will find the files of grafana/dashboards.")
    ] = Addresses.dashboards_path,
    docs: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Also write runbook.md and metrics.md here.")
    ] = None,
    json: Json = False,
) -> None:
    """Write Grafana dashboards and Prometheus alert rules."""
    from driftkeel.dashboards.deployment import deployment_files
    from driftkeel.dashboards.manual import manual_files
    from driftkeel.monitor.cli import output

    addresses = Addresses(page_url, grafana_url, prometheus_url, runbook_url, dashboards_path)
    files = {out / name: text for name, text in deployment_files(addresses).items()}
    if docs:
        files |= {docs / name: text for name, text in manual_files().items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    if json:
        output.print_json({"files": [str(path) for path in files]})
    else:
        output.out.print("Wrote:", *files, sep="\n  ", soft_wrap=True)
