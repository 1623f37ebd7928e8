"""One JSON object a line on standard error, holding no row values and no secrets."""

import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from driftkeel.core.errors import InputError

_logger = logging.getLogger("driftkeel")

# The messages of other errors may quote a cell or a connection string.
QUOTABLE = (InputError, OSError)
FRAMES_SHOWN = 8


def describe(error: BaseException) -> str:
    """The error's message if that is known to hold no data or secret, and otherwise its type."""
    return str(error) if isinstance(error, QUOTABLE) else type(error).__name__


def info(event: str, **fields: object) -> None:
    _logger.info(event, extra={"fields": fields})


def warning(event: str, error: BaseException | None = None, **fields: object) -> None:
    _logger.warning(event, exc_info=error, extra={"fields": fields})


def error(event: str, error: BaseException | None = None, **fields: object) -> None:
    _logger.error(event, exc_info=error, extra={"fields": fields})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (cause := record.exc_info[1]):
            line["error"] = describe(cause)
            if not isinstance(cause, QUOTABLE):
                frames = traceback.extract_tb(cause.__traceback__)[-FRAMES_SHOWN:]
                line["trace"] = [f"{Path(at.filename).name}:{at.lineno} {at.name}" for at in frames]
        return msgspec.json.encode(line, enc_hook=str).decode()


def configure(level: str) -> None:
    """Log JSON lines at `level`. Libraries log only errors: below that they quote URLs and every skipped
    job."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())
