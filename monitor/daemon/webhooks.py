"""Delivers a stream's outbox of incident events: in order, and at least once."""

import math
import ssl
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import Any

import httpx
import msgspec

from driftkeel.core.incident import Incident, is_at_least
from driftkeel.monitor.config import Config, Webhook
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.backoff import retry_after
from driftkeel.monitor.daemon.webhook_payloads import FORMATS, shortened
from driftkeel.monitor.daemon.worker import StreamWorker
from driftkeel.monitor.store.outbox import OutboxEvent

TIMEOUT_SECONDS = 10
# These may be about the message itself: its size, or a column's name that a firewall dislikes.
REFUSALS = (400, 413, 422)
REFUSALS_BEFORE_SHORTENING = 5


def register_webhooks(config: Config, worker: StreamWorker) -> None:
    """Register each new webhook with the outbox now, so that an early crash loses no event."""
    with suppress(OSError):  # the disk is full, and the first delivery will do it
        for name in config.webhooks:
            worker.stream.events(name)


class WebhookSender:
    """Sends the events of all streams to the webhooks of one config."""

    def __init__(self, config: Config) -> None:
        self._webhooks = config.webhooks
        self._base = (config.public_url or f"http://{config.listen}").rstrip("/")
        self._pending: dict[str, dict[str, int]] = {}  # by stream and webhook
        self._refusals: Counter[tuple[str, str]] = Counter()
        self._not_before: dict[str, float] = {}  # by webhook, since its rate limit is for all streams
        self._lock, self._replaced = threading.Lock(), False

    def mark_replaced(self) -> None:
        """Stop updating the metric of pending events, because a reload has made a new sender."""
        with self._lock:
            self._replaced = True

    def deliver(self, name: str, worker: StreamWorker) -> None:
        """Send what webhook `name` has not had yet. Raises at the first failure, to be called again later."""
        webhook = self._webhooks[name]
        while events := self._waiting(name, worker):
            event = events[0]
            if is_at_least(event.incident.severity, webhook.severity):
                self._send(name, worker, event)
            with worker.borrow() as stream:
                stream.mark_delivered(name, event.id)

    def _waiting(self, name: str, worker: StreamWorker) -> list[OutboxEvent]:
        with worker.borrow() as stream:
            events = stream.events(name)
            pending = self._pending.setdefault(worker.name, {})
            pending[name] = len(events)
            with self._lock:
                if not self._replaced:
                    worker.health.metrics.set_webhook_pending(worker.name, sum(pending.values()))
        return events

    def _send(self, name: str, worker: StreamWorker, event: OutboxEvent) -> None:
        """Send one event, or raise. One that keeps being refused is also tried without its details."""
        status = self._call(name, worker, event, event.incident)
        self._refusals[name, worker.name] += status in REFUSALS
        if status in REFUSALS and self._refusals[name, worker.name] >= REFUSALS_BEFORE_SHORTENING:
            status = self._call(name, worker, event, shortened(event.incident))
            if httpx.codes.is_success(status):
                logs.warning("webhook event shortened", stream=worker.name, webhook=name, id=event.id)
        if not httpx.codes.is_success(status):
            raise ConnectionError(f"The webhook answered with status {status}.")
        del self._refusals[name, worker.name]

    def _call(self, name: str, worker: StreamWorker, event: OutboxEvent, incident: Incident) -> int:
        if (seconds := self._not_before.get(name, -math.inf) - time.monotonic()) > 0:
            raise ConnectionError(f"The webhook asked not to be called for another {seconds:.0f} s.")
        webhook, identity, status = self._webhooks[name], f"{worker.name}-{event.id}", 0
        link = f"{self._base}/streams/{worker.name}"
        message = FORMATS[webhook.format](identity, worker.name, event.change, incident, link)
        try:
            response = _post(webhook, identity, message)
            status = response.status_code
        finally:
            worker.health.metrics.webhook_called(worker.name, ok=httpx.codes.is_success(status))
        if not response.is_success and (seconds := retry_after(response.headers.get("Retry-After", ""))):
            self._not_before[name] = time.monotonic() + seconds
        return status


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()


def _post(webhook: Webhook, identity: str, message: dict[str, Any]) -> httpx.Response:
    """POST the message. The response's body is never read, and redirects are not followed."""
    url = webhook.address()
    headers = {"Content-Type": "application/json", "Idempotency-Key": identity}
    if webhook.format == "pagerduty" and webhook.token:
        message = {"routing_key": webhook.token.reveal(), **message}
    else:
        headers |= webhook.headers()
    body = msgspec.json.encode(message)
    try:
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=_certificates()
        ) as response:
            return response
    except httpx.HTTPError as error:
        # Of httpx's messages, only those about the network are sure to quote neither the URL nor the token.
        cause = error if isinstance(error, httpx.NetworkError) else type(error).__name__
        raise ConnectionError(f"The webhook did not answer: {cause}") from None
