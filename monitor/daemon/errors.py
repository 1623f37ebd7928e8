"""Maps errors to HTTP statuses."""

from collections.abc import Mapping

from driftkeel.connectors.payloads import UnsupportedMediaError
from driftkeel.core.errors import InputError, LimitError
from driftkeel.monitor.store.errors import StorageError

RETRY_SOON = {"Retry-After": "1"}


class HttpError(Exception):
    """A request that the daemon refuses, with the status and headers to answer with."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] = {}) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def overloaded(message: str) -> HttpError:
    return HttpError(429, f"{message} Nothing was stored. Send it again shortly.", RETRY_SOON)


def unavailable(message: str) -> HttpError:
    return HttpError(503, f"{message} Send it again shortly.", RETRY_SOON)


def to_http_error(error: Exception) -> HttpError:
    match error:
        case HttpError():
            return error
        case LimitError():
            return HttpError(413, str(error))
        case UnsupportedMediaError():
            return HttpError(415, str(error))
        case InputError():
            return HttpError(400, str(error))
        case StorageError():
            return unavailable(f"Nothing was stored, because the data folder cannot be written: {error}.")
    return HttpError(500, "The daemon failed on this request. Its log says where.")
