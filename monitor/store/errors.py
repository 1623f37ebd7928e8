"""What can go wrong with a data folder."""

import logging

log = logging.getLogger("driftkeel.store")


class StorageError(OSError):
    """A read or write failed. Nothing was half done, and the same call works once the cause is gone."""


class DamageError(Exception):
    """Stored bytes are missing, or are not those that were written."""
