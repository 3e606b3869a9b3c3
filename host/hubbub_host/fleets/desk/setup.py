"""The messages that set a board up for one run: its config, its links and its rows."""

import json
import secrets
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hubbub_board import protocol
from hubbub_host.base.arrays import Pair
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.boards.compile import board_files
from hubbub_host.boards.wire import message, text_messages
from hubbub_host.fleets.feeder import Sample
from hubbub_host.planning.board_files import BoardFile, sensor_file
from hubbub_host.planning.plan import Plan
from hubbub_host.scenario.faults import border
from hubbub_node.core.port import Config
from hubbub_sim.airtime import ATTEMPTS_MAX

USER_MODULE = "hubbub_user"
_BURST_MS_MAX = 3_600_000


class BoardSetup:
    def __init__(self, plan: Plan, macs: list[str]) -> None:
        keys, outputs = plan.scenario.keys.boards, plan.scenario.keys.outputs
        self.key = secrets.token_hex(16)
        self.run = secrets.randbelow(1 << 16)
        self._plan = plan
        self._shared = keys.protection | {
            "key": self.key,
            "run": self.run,
            "module": plan.setup.module if plan.setup.module_source is None else USER_MODULE,
            "board": {
                "macs": "".join(macs).replace(":", ""),
                "channel": keys.channel,
                "tx_power_dbm": keys.tx_power_dbm,
                "led_pin": None if outputs and outputs.led == keys.led_pin else keys.led_pin,
                "sample_words": plan.samples.shape[1],
                "burst_ms": min(round(plan.scenario.keys.network.burst_ms), _BURST_MS_MAX),
            },
        }

    def module(self, mpy: int) -> bytes:
        """The user's own files, compiled for this board."""
        files = users_files(self._plan, "", mpy)
        saves = (text_messages(content) + message(protocol.SAVE, path.encode()) for path, content in files.items())
        return b"".join(saves)

    def config(self, node: int) -> bytes:
        config = self._plan.configs[node] | self._shared
        config.pop("source", None)  # The host calibrates a sensor's readings.
        return config_messages(config)


def users_files(plan: Plan, folder: str, mpy: int, micropython: Sequence[int] = ()) -> dict[str, bytes]:
    """Their algorithm, sensor and outputs, by path on a board."""
    scenario, files = plan.scenario, dict[str, bytes]()
    found = [sensor_file(scenario.keys, scenario.source), plan.outputs_file]
    if (source := plan.setup.module_source) is not None:
        found.append(BoardFile(Path(scenario.algorithm.name), source, USER_MODULE))
    for file in filter(None, found):
        try:
            files |= board_files({f"{folder}/{file.module}.py": file.source.encode()}, mpy, micropython)
        except HubbubError as error:
            raise InputError(file.path, error.cause, error.mend) from None
    return files


def named_macs(plan: Plan) -> dict[int, str]:
    """By node, the boards that the scenario asks for. Raises InputError if it names a node that there is not."""
    return {plan.problem.number_of(name, "boards.macs"): mac for name, mac in plan.scenario.keys.boards.macs.items()}


def sample_messages(samples: Iterable[Sample]) -> Iterator[bytes]:
    return (message(protocol.SAMPLE, struct.pack(f"<{len(sample)}i", *sample)) for sample in samples)


def config_messages(config: Config) -> bytes:
    return text_messages(config_json(config)) + message(protocol.CONFIGURE)


def config_json(config: Config) -> bytes:
    return json.dumps(config, separators=(",", ":"), ensure_ascii=False).encode()


class DeskLinks:
    """The scenario's links as each board's filter needs them."""

    def __init__(self, delivery: Mapping[Pair, float]) -> None:
        self.delivery = dict(delivery)
        self._cut: set[Pair] = set()

    def chance(self, sender: int, receiver: int) -> float:
        return 0.0 if (sender, receiver) in self._cut else self.delivery.get((sender, receiver), 0.0)

    def set_cut(self, nodes: Collection[int], cut: bool) -> list[Pair]:
        """Cut or heal the links between these nodes and the rest, and return those links."""
        links = border(self.delivery, nodes)
        self._cut = self._cut.union(links) if cut else self._cut.difference(links)
        return links

    def message(self, sender: int, receiver: int) -> bytes:
        """On a desk a unicast arrives at once, so the filter gives it the chance of all the MAC's attempts."""
        chance = self.chance(sender, receiver)
        retried = 1 - (1 - chance) ** ATTEMPTS_MAX
        body = struct.pack("<HHH", sender, round(chance * protocol.CERTAIN), round(retried * protocol.CERTAIN))
        return message(protocol.SET_LINK, body)

    def messages_to(self, receiver: int) -> Iterator[bytes]:
        return (self.message(*pair) for pair in self.delivery if pair[1] == receiver)
