"""Delivers a stream's outbox of incident events: in order, and at least once."""

import ssl
from collections import Counter
from contextlib import suppress
from functools import cache

import httpx
import msgspec

from driftkeel.core.incident import is_at_least
from driftkeel.monitor.config import Config, Webhook
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.messages import FORMATS
from driftkeel.monitor.daemon.worker import Worker
from driftkeel.monitor.store.outbox import Event

TIMEOUT_SECONDS = 10
# These say that the message itself is unwelcome. Trying for ever would hold back all that follow it.
UNWELCOME = (400, 413, 422)
UNWELCOME_TRIES = 5


def enrol(config: Config, worker: Worker) -> None:
    """Give each new webhook its place in the outbox now, so that an early crash loses no event."""
    with suppress(OSError):  # the disk is full, and the first delivery will do it
        for name in config.webhooks:
            worker.stream.events(name)


class Courier:
    def __init__(self, config: Config) -> None:
        self._webhooks = config.webhooks
        self._base = (config.public_url or f"http://{config.listen}").rstrip("/")
        self._pending: dict[str, dict[str, int]] = {}  # by stream and webhook
        self._unwelcome: Counter[tuple[str, str]] = Counter()

    def deliver(self, name: str, worker: Worker) -> None:
        """Send what webhook `name` has not had yet. Raises at the first failure, to be called again later."""
        webhook = self._webhooks[name]
        while events := self._waiting(name, worker):
            event = events[0]
            if is_at_least(event.incident.severity, webhook.severity):
                self._send(name, worker, event)
            with worker.borrow() as stream:
                stream.mark_delivered(name, event.id)

    def _waiting(self, name: str, worker: Worker) -> list[Event]:
        with worker.borrow() as stream:
            events = stream.events(name)
            pending = self._pending.setdefault(worker.name, {})
            pending[name] = len(events)
            worker.health.metrics.set_webhook_pending(worker.name, sum(pending.values()))
        return events

    def _send(self, name: str, worker: Worker, event: Event) -> None:
        webhook, identity, status = self._webhooks[name], f"{worker.name}-{event.id}", 0
        link = f"{self._base}/streams/{worker.name}"
        message = FORMATS[webhook.format](identity, worker.name, event.change, event.incident, link)
        try:
            status = _post(webhook, identity, msgspec.json.encode(message))
        finally:
            worker.health.metrics.webhook_called(worker.name, ok=httpx.codes.is_success(status))
        if not httpx.codes.is_success(status):
            self._unwelcome[name, worker.name] += status in UNWELCOME
            if self._unwelcome[name, worker.name] < UNWELCOME_TRIES:
                raise ConnectionError(f"The webhook answered with status {status}.")
            logs.error("webhook event dropped", stream=worker.name, webhook=name, id=identity, status=status)
        del self._unwelcome[name, worker.name]


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def _post(webhook: Webhook, identity: str, body: bytes) -> int:
    """The status of the answer, whose body is never read. Redirects are not followed."""
    url = webhook.address()
    headers = {"Content-Type": "application/json", "Idempotency-Key": identity, **webhook.headers()}
    try:
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=_certificates()
        ) as response:
            return response.status_code
    except httpx.HTTPError as error:
        # Of httpx's messages, only those about the network are sure to quote neither the URL nor the token.
        cause = error if isinstance(error, httpx.NetworkError) else type(error).__name__
        raise ConnectionError(f"The webhook did not answer: {cause}") from None
