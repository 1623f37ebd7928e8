"""The daemon's configuration file."""

import os
import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from glob import has_magic
from ipaddress import ip_address
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from driftkeel.connectors.folder.settings import FolderSettings
from driftkeel.connectors.limits import BODY_BYTES, MIB
from driftkeel.connectors.secrets import ConfigPath, Secret
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Severity
from driftkeel.core.names import require
from driftkeel.monitor.defaults import LISTEN, READ_TOKEN_VARIABLE, TOKEN_VARIABLE, WATCH_DATA_DIR
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.stream_names import check_names, stream_name
from driftkeel.monitor.validation import parse

TOKEN = re.compile(r"[!-~]{16,}")
YEAR = 365 * 86_400


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)


class Schedule(_Section):
    """In seconds."""

    stability: float = Field(1, gt=0, le=YEAR)
    profile: float = Field(600, ge=0, le=YEAR)  # 0 switches it off
    maintenance: float = Field(60, gt=0, le=YEAR)
    timeout: float = Field(600, gt=0, le=86_400)


class Limits(_Section):
    queue_mib: int = Field(256, ge=2 * BODY_BYTES // MIB)
    queue_requests: int = Field(2048, ge=1)
    backlog_rows: int = Field(2_000_000, ge=1)
    upload_seconds: float = Field(120, gt=0, le=86_400)


class Webhook(_Section):
    url: str | Secret
    format: Literal["generic", "slack", "teams", "pagerduty"] = "generic"
    severity: Severity = "warning"
    token: Secret | None = None

    @model_validator(mode="after")
    def _keep_secrets_out(self) -> Self:
        if isinstance(self.url, str) and (
            self.format in ("slack", "teams") or "@" in urlsplit(self.url).netloc
        ):
            raise ValueError('this url is a secret: give it as { env = "NAME" } or { file = "PATH" }')
        if self.format == "pagerduty" and self.token is None:
            raise ValueError("the pagerduty format needs a token: the integration key")
        return self

    def address(self) -> str:
        url = self.url if isinstance(self.url, str) else self.url.reveal()
        if not re.match(r"https?://[^/\s]\S*$", url):
            raise InputError("url must begin with http:// or https://, and hold no spaces.")
        return url

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token.reveal()}"} if self.token else {}


class Config(_Section):
    data_dir: ConfigPath = "data"
    listen: str = LISTEN
    token: Secret | None = None
    read_token: Secret | None = None
    allowed_hosts: tuple[str, ...] = ()
    public_url: str | None = Field(None, pattern=r"^https?://[^\s<>|]+$")
    log_level: Literal["info", "warning", "error"] = "info"
    schedule: Schedule = Schedule()
    limits: Limits = Limits()
    webhooks: dict[str, Webhook] = {}
    streams: dict[str, StreamSettings] = {}

    @field_validator("listen")
    @classmethod
    def _check_listen(cls, listen: str) -> str:
        split_address(listen)
        return listen

    @property
    def address(self) -> tuple[str, int]:
        return split_address(self.listen)

    def tokens(self) -> tuple[str | None, str | None]:
        """The token for everything and the token for reading, as they are now."""
        token = _reveal_token("token", self.token, TOKEN_VARIABLE)
        read_token = _reveal_token("read_token", self.read_token, READ_TOKEN_VARIABLE)
        if token and token == read_token:
            raise InputError("read_token is the same as token, so it would allow writing. Use another.")
        return token, read_token


def load_config(path: Path | str, **overrides: str) -> Config:
    """The file's settings, with `overrides` in place of those of the same name."""
    path = Path(path)
    try:
        mapping = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f'{path} is not TOML in UTF-8, where text has quotes, as in "1h": {error}') from None
    return build_config(mapping | overrides, path.absolute().parent)


def build_config(mapping: Mapping[str, Any], base: Path) -> Config:
    """Relative paths in `mapping` start from `base`."""
    config = parse(Config, mapping, base)
    if not config.streams:
        raise InputError("There is no stream. Add a section such as [streams.payments].")
    check_names("streams", config.streams)
    check_names("webhooks", config.webhooks)
    for name, stream in config.streams.items():
        for source in (stream.source, stream.labels):
            if isinstance(source, FolderSettings):
                _check_apart(source.path, Path(config.data_dir, name))
    return config


def watch_config(folder: str, name: str | None, stream: Mapping[str, Any], **overrides: str) -> Config:
    """The config of one stream that follows `folder`, and is named after it unless `name` is given."""
    name = name or stream_name([str(_top(folder).resolve())], None)
    parse(StreamSettings, stream)  # so that a mistake is named as the option was, not by its place in a file
    streams = {name: {**stream, "source": _watched(folder)}}
    return build_config({"data_dir": WATCH_DATA_DIR, "streams": streams} | overrides, Path.cwd())


def with_watch(config: Config, folder: str, name: str | None) -> Config:
    """`config`, with `folder` as the source of its only stream, or of the one named."""
    if name is None and len(config.streams) > 1:
        raise InputError(f"--watch: choose the stream with --name: {', '.join(config.streams)}")
    name = require(name or next(iter(config.streams)), config.streams, "--name", "stream")
    source = parse(FolderSettings, _watched(folder), Path.cwd())
    _check_apart(source.path, Path(config.data_dir, name))
    stream = config.streams[name].model_copy(update={"source": source})
    return config.model_copy(update={"streams": config.streams | {name: stream}})


def is_absent(folder: str) -> bool:
    """Whether a watched path on this machine leads nowhere."""
    return "://" not in folder and not (Path(folder).exists() or _top(folder).exists())


def _top(folder: str) -> Path:
    return Path(*takewhile(lambda part: not has_magic(part), Path(folder).parts))


def _watched(folder: str) -> dict[str, str]:
    if is_absent(folder):
        raise InputError(f"--watch: there is no folder {folder!r}.")
    return {"kind": "folder", "path": folder}


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", address)
    if match is None or not 0 < int(match[3]) < 2**16:
        raise ValueError("give a host and a port from 1 to 65535, such as 127.0.0.1:9464 or [::1]:9464")
    return match[1] or match[2], int(match[3])


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _reveal_token(setting: str, secret: Secret | None, variable: str) -> str | None:
    if secret is None and not os.environ.get(variable):
        return None
    token = (secret or Secret(env=variable)).reveal()
    if not TOKEN.fullmatch(token):
        raise InputError(
            f"{setting if secret else variable} must be 16 or more ASCII characters without spaces. "
            "Make one with: openssl rand -hex 24"
        )
    return token


def _check_apart(watched: str, folder: Path) -> None:
    """Refuse a watched path that includes the stream's own windows, which would be read again without end."""
    window = folder.resolve() / "windows" / "0.parquet"
    pattern = Path(watched).resolve()
    if any(path == pattern or _matches(path, pattern) for path in (window, *window.parents)):
        raise InputError(
            f"The watched {watched} takes in the stream's own data, in {folder}. "
            "Move data_dir (--data-dir) out of it."
        )


def _matches(path: Path, pattern: Path) -> bool:
    # Only ** crosses folders in a glob, while fnmatch lets every * do so.
    same_depth = "**" in pattern.parts or len(path.parts) == len(pattern.parts)
    return same_depth and fnmatchcase(str(path), str(pattern))
