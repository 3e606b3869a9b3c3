"""The messages by which Home Assistant discovers the nodes: https://www.home-assistant.io/integrations/mqtt/"""

import hashlib
import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from hubbub_host.base.units import implied_unit
from hubbub_host.field.roster import Deployment
from hubbub_node.field.sampler import BATTERY

_MEASUREMENT = {"state_class": "measurement"}
_DIAGNOSTIC = {"entity_category": "diagnostic"}

Options = dict[str, Any]


def unique_id(*parts: str) -> str:
    """Home Assistant allows few characters in an id, so names go into it by their digest."""
    return "hubbub_" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def unit_of(column: str) -> Options:
    unit, kind = implied_unit(column)
    return {key: value for key, value in (("unit_of_measurement", unit), ("device_class", kind)) if value}


def template(*keys: str) -> str:
    """It looks the keys up in a message. Each is escaped, so that none can end its quotes or the template."""
    escaped = (re.sub(r"[^A-Za-z0-9_]", lambda found: f"\\U{ord(found[0]):08x}", key) for key in keys)
    return "{{ value_json" + "".join(f"['{key}']" for key in escaped) + " }}"


class Discovery:
    """Each method gives the retained configs of one device, by their topics."""

    def __init__(self, deployed: Deployment, base: str, prefix: str) -> None:
        self._name, self._meta, self._base, self._prefix = deployed.name, deployed.meta, base, prefix
        self._origin = {"name": "hubbub", "sw_version": version("hubbub")}

    def of_network(self) -> dict[str, str]:
        entities: dict[tuple[str, ...], Options] = {
            ("answering",): {"name": "Nodes answering", "value_template": template("answering")} | _MEASUREMENT
        }
        for column in self._meta.columns:
            lookup = {"value_template": template("answer", column)}
            entities["answer", column] = lookup | _MEASUREMENT | self._described(column)
        device = {"identifiers": [unique_id(self._base)], "name": self._name, "model": "Network"}
        shared = {"state_topic": f"{self._base}/network/state", "availability_topic": f"{self._base}/status"}
        return self._configs("sensor", ("network",), entities, shared, device)

    def of_node(self, name: str, topic: str, columns: Sequence[str]) -> dict[str, str]:
        entities: dict[tuple[str, ...], Options] = {}
        for column in columns:
            own = {"name": "Battery"} | _DIAGNOSTIC if column == BATTERY else {"name": column}
            digits = {"suggested_display_precision": 2} if column == BATTERY else {}
            lookup = {"value_template": template("readings", column)}
            entities["reading", column] = own | lookup | _MEASUREMENT | unit_of(column) | digits
        diagnostics = {
            "trouble": {"name": "Trouble", "value_template": "{{ value_json['trouble'][:255] or 'OK' }}"},
            "hops": {"name": "Hops", "value_template": template("hops")},
            "log": {"name": "Log used", "value_template": template("log_percent"), "unit_of_measurement": "%"},
        }
        entities |= {(key,): options | _DIAGNOSTIC for key, options in diagnostics.items()}
        owner, status, alive = ("node", name), f"{self._base}/status", f"{topic}/availability"
        device = {"identifiers": [unique_id(self._base, *owner)], "name": f"{self._name} {name}", "model": "Node"}
        device["via_device"] = unique_id(self._base)
        both = {"availability": [{"topic": status}, {"topic": alive}], "availability_mode": "all"}
        connected = {"name": "Connected", "device_class": "connectivity", "state_topic": alive} | _DIAGNOSTIC
        payloads = {"payload_on": "online", "payload_off": "offline", "availability_topic": status}
        sensors = self._configs("sensor", owner, entities, {"state_topic": f"{topic}/state"} | both, device)
        return sensors | self._configs("binary_sensor", owner, {("connected",): connected}, payloads, device)

    def _described(self, column: str) -> Options:
        """The name and the unit of a column of the answer."""
        meta = self._meta
        if meta.regressor_names:
            return {"name": f"Weight of {meta.regressor_names[meta.columns.index(column)]}"}
        if meta.own:
            return {"name": column}
        statistics = meta.algorithm.get("statistics") or ["mean"]
        quantity, statistic = divmod(meta.columns.index(column), len(statistics))
        name, kind = meta.quantities[quantity], statistics[statistic]
        unit = {} if kind == "count" else unit_of(name)
        if kind == "std":  # As a temperature, it would be shifted on its way to another unit.
            unit.pop("device_class", None)
        return {"name": f"{name} {kind.replace('_', ' ')}"} | unit

    def _configs(
        self,
        component: str,
        owner: tuple[str, ...],
        entities: dict[tuple[str, ...], Options],
        shared: Options,
        device: Options,
    ) -> dict[str, str]:
        configs = {}
        for key, options in entities.items():
            identity = unique_id(self._base, *owner, *key)
            whole = options | shared | {"unique_id": identity, "device": device, "origin": self._origin}
            configs[f"{self._prefix}/{component}/{identity}/config"] = json.dumps(whole)
        return configs
