"""Checks a config's secrets, drivers, files and stored settings. It changes nothing, and opens no source."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from driftkeel.connectors.files import locate
from driftkeel.connectors.registry import check_driver
from driftkeel.connectors.secrets import Secret
from driftkeel.core.errors import InputError
from driftkeel.monitor.config import Config, is_loopback
from driftkeel.monitor.defaults import READ_TOKEN_VARIABLE, TOKEN_VARIABLE
from driftkeel.monitor.store.stored_settings import check_settings


def preflight(config: Config, streams: Iterable[str] | None = None) -> None:
    """Raise the InputError that starting on `config`, or on only these of its streams, would."""
    if not any(config.tokens()) and not is_loopback(config.address[0]):
        raise InputError(
            f"listen: {config.listen!r} can be reached from other machines, so it needs a token. "
            f"Set {TOKEN_VARIABLE} (or {READ_TOKEN_VARIABLE}, for reading only), or listen on 127.0.0.1."
        )
    for name, webhook in config.webhooks.items():
        with under(f"webhooks.{name}"):
            webhook.address()
            webhook.headers()
    for name in config.streams if streams is None else streams:
        check_stream(config, name)


def check_stream(config: Config, name: str) -> None:
    stream = config.streams[name]
    with under(f"streams.{name}"):
        for source in filter(None, (stream.source, stream.labels)):
            check_driver(source)
            _reveal_all(source)
        if stream.reference:
            locate(stream.reference)
        check_settings(Path(config.data_dir, name), stream)


@contextmanager
def under(section: str) -> Iterator[None]:
    """Prefix any InputError raised in the block with the config section that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{section}: {error}") from None


def _reveal_all(settings: object) -> None:
    if isinstance(settings, Secret):
        settings.reveal()
    elif isinstance(settings, BaseModel | dict):
        for value in dict(settings).values():
            _reveal_all(value)
