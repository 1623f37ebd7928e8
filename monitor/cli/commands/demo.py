"""`driftkeel demo`: the daemon on a built-in stream."""

from driftkeel.monitor.cli.daemon_options import DataDir, Listen, daemon_imports
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN


def command(listen: Listen = None, data_dir: DataDir = None, json: Json = False) -> None:
    """Run the daemon on a built-in stream that drifts.

    The data goes to a temporary folder unless --data-dir is given. With --json, the story is one document,
    printed when the demo is stopped.
    """
    from pathlib import Path
    from tempfile import TemporaryDirectory

    with daemon_imports():
        from driftkeel.monitor.cli.daemon_tables import print_news
        from driftkeel.monitor.cli.output import err, out, print_json
        from driftkeel.monitor.daemon.demo.run import DemoEvent, run_demo
        from driftkeel.monitor.daemon.server import exit_now

    story: list[DemoEvent] = []

    def tell(news: DemoEvent) -> None:
        story.append(news)
        print_news(news, err if json else out)

    with TemporaryDirectory(prefix="driftkeel-demo-", ignore_cleanup_errors=True) as temporary:
        stayed_up = run_demo(listen or LISTEN, data_dir or Path(temporary), tell)
    if json:
        print_json({"story": story})
    exit_now(stayed_up)
