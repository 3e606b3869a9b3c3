"""A deployment in the emulator whose statuses reach the gateway's host code, as those from its board do."""

import json
from itertools import pairwise

from hubbub_host.field.gateway.board import Arrived
from hubbub_host.field.gateway.journal import Journal
from hubbub_host.field.gateway.network import Network, News
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.planning.load import load_scenario
from hubbub_host.planning.plan import gateway_config, make_plan
from hubbub_host.runlog.records import Statuses
from hubbub_node.field.gateway import PART
from hubbub_sim.field import GatewayStation

CYCLE_S = 300
START_S = 1_800_000_000  # The Unix time of the run's start: 2027-01-15 08:00:00 UTC.
GREENHOUSE = """
duration_s = 86400
[network]
links = "links.csv"
[measurements]
value = ["celsius", "humidity"]
[algorithm]
name = "average"
statistics = ["mean", "max", "std", "count"]
[sensor]
file = "sensor.py"
ranges = { celsius = [-40, 125], humidity = [0, 100] }
battery_pin = 35
[sleep]
every_s = 300
"""


class Site:
    """Nodes in a line, with the gateway at the first. `readings` is what each node's sensor gives now."""

    def __init__(self, folder, names=("1", "2", "3"), scenario=GREENHOUSE):
        cells = [json.dumps(name, ensure_ascii=False) for name in names]
        links = "".join(f"{a},{b},1\n{b},{a},1\n" for a, b in pairwise(cells))
        (folder / "links.csv").write_text("from,to,delivery\n" + links, encoding="utf-8")
        (folder / "sensor.py").write_text("def read(): pass\n")
        (folder / "greenhouse.toml").write_text(scenario, encoding="utf-8")
        plan = make_plan(load_scenario(folder / "greenhouse.toml"))
        self.rehearsal = rehearsal = Rehearsal(plan, Package(plan), folder / "deployments")
        self.deployed, self.emulator = rehearsal.deployment, rehearsal.emulator
        self.deployed.save()
        self.readings = [{"celsius": 20.1 + node, "humidity": 50 + 10 * node} for node in range(len(names))]
        rehearsal.read_sensor = lambda node: self.readings[node]
        config, stations = gateway_config(rehearsal.configs[0], None), self.emulator.stations
        stations += [GatewayStation(self.emulator, config, 0, 0) for _ in range(len(stations), config["id"] + 1)]
        self.emulator.set_delivery(0, config["id"], 1)
        self.emulator.set_delivery(config["id"], 0, 1)
        for node in range(len(names)):
            self.emulator.start(node)
        self.time_s = 1.5 * CYCLE_S
        self.emulator.run_until(self.time_s)
        self.emulator.start(config["id"])
        self.notices = []
        self.restart_host()

    def restart_host(self):
        journal = Journal(self.deployed.folder, self.deployed.meta.columns, self.notices.append)
        self.network = Network(self.deployed, journal)
        self.network.attach()

    def statuses(self, seconds=CYCLE_S):
        self.time_s += seconds
        self.emulator.records.clear()
        self.emulator.run_until(self.time_s)
        parts = Statuses()
        taken = [(row[0], parts.take(*row[3:])) for row in self.emulator.records if row[2] is PART]
        return [Arrived(status, START_S + time_s) for time_s, status in taken if status]

    def round(self, arrivals=None):
        """One cycle, as the service takes it in and files it."""
        news, network = News(), self.network
        network.listen(CYCLE_S, 3 * CYCLE_S + 8, news)
        network.take(arrivals or self.statuses(), news)
        network.journal.add_reports(news.reports, network.names, network.columns)
        return news
