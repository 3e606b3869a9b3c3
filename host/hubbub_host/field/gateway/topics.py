"""The network as MQTT topics."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from hubbub_host.field.gateway.board import Notify
from hubbub_host.field.gateway.broker_address import BrokerAddress
from hubbub_host.field.gateway.home_assistant import Discovery, unique_id
from hubbub_host.field.gateway.journal import HEALTH_COLUMNS
from hubbub_host.field.gateway.network import Network, News
from hubbub_host.field.gateway.publisher import OFFLINE, ONLINE, Publisher
from hubbub_host.field.gateway.reports import Report, utc


@contextmanager
def publishing(network: Network, address: BrokerAddress, notify: Notify) -> Iterator[Callable[[News], None]]:
    base = address.topic or f"hubbub/{level(network.deployed.name)}-{network.deployed.roster.id}"
    with Publisher(address, unique_id(base)[:23], f"{base}/status", notify) as publisher:
        notify(f"Publishing to {address} under {base}")
        yield Topics(network, base, address.discovery_prefix, publisher).publish


def level(name: str) -> str:
    """A name as one level of a topic, encoded as in a URL. So it has no wildcard, and no other name gives it."""
    return quote(name, safe="", errors="surrogatepass")


class Topics:
    def __init__(self, network: Network, base: str, discovery_prefix: str, publisher: Publisher) -> None:
        self._network, self._base, self._publisher = network, base, publisher
        self._discovery = Discovery(network.deployed, base, discovery_prefix)
        self._announced = (0, 0)  # How many nodes and columns.
        self._answered_s: float | None = None

    def publish(self, news: News) -> None:
        network, publisher, base = self._network, self._publisher, self._base
        retained: dict[str, str] = {}
        if self._announced != (len(network.names), len(network.columns)):
            self._announced = len(network.names), len(network.columns)
            retained |= self._discovery.of_network()
            for node, name in enumerate(network.names):
                retained |= self._discovery.of_node(name, self._topic(node), network.columns)
        for report in news.reports:
            topic, text = self._topic(report.status.node), _json(self._state(report))
            retained[f"{topic}/state"], self._answered_s = text, report.unix_s
            if report.is_new:
                publisher.send(f"{topic}/sample", text)
        for node in sorted(network.latest.keys() | network.silent):
            retained[f"{self._topic(node)}/availability"] = OFFLINE if node in network.silent else ONLINE
        if network.latest or network.silent:
            answer = dict(zip(network.deployed.meta.columns, network.answer(), strict=True))
            counts = {"nodes": len(network.names), "answering": len(network.answering)}
            silent = [network.names[node] for node in sorted(network.silent)]
            state = {"utc": utc(self._answered_s), "answer": answer, **counts, "silent": silent}
            retained[f"{base}/network/state"] = _json(state)
        # Until its first news of the nodes, what the broker has retained of them may be long out of date.
        is_online = network.is_attached and bool(network.latest or network.silent)
        publisher.retain(retained | {f"{base}/status": ONLINE if is_online else OFFLINE})
        for event in news.events:
            nodes = [network.names[node] for node in event.nodes]
            told = {"utc": utc(event.unix_s), "event": event.kind, "nodes": nodes, "text": event.text}
            publisher.send(f"{base}/events", _json(told))

    def _topic(self, node: int) -> str:
        return f"{self._base}/nodes/{level(self._network.names[node])}"

    def _state(self, report: Report) -> dict[str, Any]:
        status, sample = report.status, report.sample
        return {
            "node": report.name,
            "utc": utc(report.unix_s),
            "sample": sample and sample.id,
            "sampled_utc": sample and utc(sample.unix_s or report.unix_s),
            "readings": dict.fromkeys(self._network.columns) | report.readings,
            "estimate": dict(zip(self._network.deployed.meta.columns, report.estimate, strict=True)),
            "running": status.is_running,
            "hops": status.hops,
            **{name: None if status.health[name] < 0 else status.health[name] for name in HEALTH_COLUMNS},
            "trouble": report.trouble,
        }


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
