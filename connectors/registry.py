"""Lists the kinds of source, and opens them. To add one, put its settings in `AnySourceSettings`."""

from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Annotated, Literal

from pydantic import Field

from driftkeel.connectors.folder.settings import FolderSettings
from driftkeel.connectors.kafka.settings import KafkaSettings
from driftkeel.connectors.postgres.settings import PostgresSettings
from driftkeel.connectors.source import Source, SourceContext
from driftkeel.connectors.source_settings import SourceSettings
from driftkeel.core.errors import MissingExtraError


class HttpSettings(SourceSettings):
    """Rows are pushed to the daemon, so there is no source to open."""

    kind: Literal["http"] = "http"


AnySourceSettings = Annotated[
    HttpSettings | FolderSettings | KafkaSettings | PostgresSettings, Field(discriminator="kind")
]


def open_source(settings: AnySourceSettings, context: SourceContext) -> Source | None:
    """The source, ready to read from the context's position, or None where rows are pushed to the daemon."""
    if settings.source_class is None:
        return None
    try:
        source: Source = resolve_name(settings.source_class)(settings, context)
    except ModuleNotFoundError as error:
        raise _missing_extra(settings) from error
    return source


def check_driver(settings: AnySourceSettings) -> None:
    """Raise what opening the source would for want of its driver, without importing that."""
    if settings.driver and find_spec(settings.driver) is None:
        raise _missing_extra(settings)


def _missing_extra(settings: AnySourceSettings) -> MissingExtraError:
    return MissingExtraError(f"A {settings.kind} source", settings.kind)
