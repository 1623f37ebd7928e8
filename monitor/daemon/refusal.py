"""A request that the daemon will not carry out, and the status that says why."""

from collections.abc import Mapping

from driftkeel.connectors.payloads import UnsupportedMediaError
from driftkeel.core.errors import InputError, LimitError
from driftkeel.monitor.store.errors import StorageError

RETRY_SOON = {"Retry-After": "1"}


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] = {}) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def overloaded(message: str) -> Refusal:
    return Refusal(429, f"{message} Nothing was stored. Send it again shortly.", RETRY_SOON)


def unavailable(message: str) -> Refusal:
    return Refusal(503, f"{message} Send it again shortly.", RETRY_SOON)


def refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case LimitError():
            return Refusal(413, str(error))
        case UnsupportedMediaError():
            return Refusal(415, str(error))
        case InputError():
            return Refusal(400, str(error))
        case StorageError():
            return unavailable(f"Nothing was stored, because the data folder cannot be written: {error}.")
    return Refusal(500, "The daemon failed on this request. Its log says where.")
