"""The gateway's topics on a real broker, read as Home Assistant reads them."""

import datetime
import ipaddress
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2.sandbox import ImmutableSandboxedEnvironment

from brokers import eventually
from gateways import Site
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.field.gateway import publisher
from hubbub_host.field.gateway.broker_address import PASSWORD_VARIABLE, BrokerAddress
from hubbub_host.field.gateway.home_assistant import template, unit_of
from hubbub_host.field.gateway.publisher import Publisher
from hubbub_host.field.gateway.topics import level, publishing

JINJA = ImmutableSandboxedEnvironment()
SECRET = "s3cret/#pass"


@pytest.fixture(autouse=True)
def no_password(monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)


def configs_in(latest):
    """Home Assistant takes only topics of this form."""
    pattern = r"homeassistant/(sensor|binary_sensor)/[a-zA-Z0-9_-]+/config"
    return [json.loads(text) for topic, text in latest.items() if re.fullmatch(pattern, topic)]


def states_in(latest):
    """By the names of device and entity."""
    states = {}
    for config in configs_in(latest):
        topics = [it["topic"] for it in config.get("availability", [])] or [config["availability_topic"]]
        state = latest.get(config["state_topic"], "unknown")
        if any(latest.get(topic) != "online" for topic in topics):
            state = "unavailable"
        elif "value_template" in config and state != "unknown":
            state = JINJA.from_string(config["value_template"]).render(value_json=json.loads(state))
        states[config["device"]["name"], config["name"]] = state
    return states


def test_nodes_appear_in_home_assistant_and_go_unavailable_when_they_or_the_gateway_do(tmp_path, broker):
    names = ["a/b", "a_b", "a%2Fb", "#+ {{ 7*7 }} é"]
    site, heard = Site(tmp_path, names), broker.start().listen()
    names, odd = site.deployed.names, "x'] }}{{ 7*7 }}\\"
    site.readings[0][odd] = 4.5
    with publishing(site.network, BrokerAddress.parse(broker.url), print) as publish:
        publish(site.round())
        eventually(lambda: sum(topic.endswith("/sample") for topic, _ in heard.messages) == 4)
        states, configs = states_in(heard.latest), configs_in(heard.latest)
        assert [states[f"greenhouse {name}", "celsius"] for name in names] == ["20.1", "21.1", "22.1", "23.1"]
        assert [states[f"greenhouse {name}", odd] for name in names] == ["4.5", "None", "None", "None"]
        assert [states["greenhouse a_b", name] for name in ("Battery", "Trouble", "Connected")] == [
            "3.7",
            "OK",
            "online",
        ]
        answers = [float(states["greenhouse", name]) for name in ("celsius mean", "humidity max", "Nodes answering")]
        assert answers == pytest.approx([21.6, 80, 4], abs=1e-4)
        assert len({config["unique_id"] for config in configs}) == len(configs) == len(states) == 4 * 8 + 9
        units = {config["name"]: (config.get("unit_of_measurement"), config.get("device_class")) for config in configs}
        assert units["celsius"] == units["celsius max"] == ("°C", "temperature")
        assert (units["humidity"], units["Battery"]) == (("%", "humidity"), ("V", "voltage"))
        assert (units["celsius std"], units["celsius count"]) == (("°C", None), (None, None))

        late = broker.listen()
        eventually(lambda: states_in(late.latest) == states)
        assert not any(topic.endswith("/sample") for topic in late.retained)
        late.messages.clear()
        heard.publish("homeassistant/status", "online")
        eventually(lambda: sum(topic.endswith("/config") for topic, _ in late.messages) == len(configs))

        last = next(node for node in range(4) if site.network.latest[node].status.hops == 4)
        site.emulator.stations[last].switch_off()
        for _ in range(4):
            publish(site.round())
        event = json.loads(eventually(lambda: next((it for at, it in heard.messages if at.endswith("/events")), None)))
        assert (event["event"], event["nodes"]) == ("silent", [names[last]])
        states, device = states_in(heard.latest), f"greenhouse {names[last]}"
        assert (states[device, "celsius"], states[device, "Connected"]) == ("unavailable", "offline")
        assert states["greenhouse", "Nodes answering"] == "3"
    eventually(lambda: set(states_in(heard.latest).values()) == {"unavailable"})

    site.restart_host()
    with publishing(site.network, BrokerAddress.parse(broker.url), print) as publish:
        publish(site.round())
        eventually(lambda: states_in(heard.latest)["greenhouse", "Nodes answering"] == "3")
    assert configs_in(heard.latest) == configs  # The same entities.


def test_the_newest_messages_wait_in_order_for_a_broker_that_is_away(broker, monkeypatch):
    monkeypatch.setattr(publisher, "BACKLOG_MAX", 50)
    notices, listeners = [], []

    def notify(text):
        notices.append(text)
        if "is back" in text:  # Before anything is published.
            listeners.append(broker.listen())

    with Publisher(BrokerAddress.parse(broker.url), "test", "t/status", notify) as sender:
        assert "is away" in notices[0]
        for outage in range(2):
            for number in range(80):
                sender.send("t/sample", str(number))
                sender.retain({"t/state": str(number), f"t/config{outage}": "kept"})
            broker.start()
            eventually(lambda: len(listeners) > outage and listeners[-1].latest.get("t/sample") == "79")  # noqa: B023
            sender.retain({"t/status": f"all taken {outage}"})
            eventually(lambda: listeners[-1].latest.get("t/status") == f"all taken {outage}" and not sender._in_flight)  # noqa: B023
            messages = listeners[-1].messages
            assert [int(text) for topic, text in messages if topic == "t/sample"] == list(range(30, 80))
            assert [text for topic, text in messages if topic in ("t/state", "t/config0")] == ["79", "kept"]
            assert "30 older messages did not fit" in notices[-1]
            broker.stop()
            eventually(lambda: "is away" in notices[-1])
        sender.send("t/sample", "80")
    assert "did not get 1 message." in notices[-1]


def test_the_broker_tells_of_a_gateway_whose_connection_breaks(broker, monkeypatch):
    heard, lines, connect = broker.start().listen(), [], socket.create_connection
    monkeypatch.setattr(socket, "create_connection", lambda *a, **k: lines.append(connect(*a, **k)) or lines[-1])
    with Publisher(BrokerAddress.parse(broker.url), "test", "t/status", print) as sender:
        sender.retain({"t/status": "online"})
        eventually(lambda: heard.messages)
        lines[0].shutdown(socket.SHUT_RDWR)
        eventually(lambda: len(heard.messages) == 3)
        assert [text for _, text in heard.messages] == ["online", "offline", "online"]


def self_signed(path, name):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.stem)]), datetime.timedelta(days=1)
    draft = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(x509.SubjectAlternativeName([name]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path.absolute()


def test_tls_is_verified_and_the_password_is_never_shown(broker, monkeypatch):
    right = self_signed(Path("right.pem"), x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
    misnamed = self_signed(Path("misnamed.pem"), x509.DNSName("broker.invalid"))
    users = Path("users").absolute()
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "grower", SECRET], check=True)
    url, said = f"mqtts://grower@127.0.0.1:{broker.port}", []

    def connect(ca_file, password):
        monkeypatch.setenv(PASSWORD_VARIABLE, password)
        address = BrokerAddress.parse(url, ca_file)
        said.append(repr(address))
        try:
            with Publisher(address, "test", "t/status", said.append) as sender:
                sender.send("t/sample", "secure")
        except HubbubError as error:
            said.append(str(error))
        return said[-1]

    broker.start(f"certfile {misnamed}", f"keyfile {misnamed}", f"password_file {users}")
    assert "not trusted: IP address mismatch" in connect(misnamed, SECRET)
    broker.stop()
    broker.start(f"certfile {right}", f"keyfile {right}", f"password_file {users}")
    heard = broker.listen("grower", SECRET, right)
    assert "not trusted: self" in connect(None, SECRET)
    assert "refused the user or the password" in connect(right, SECRET + "x")
    assert not heard.messages
    connect(right, SECRET)
    eventually(lambda: heard.latest.get("t/sample") == "secure")
    url = url.replace("mqtts", "mqtt")
    assert "See that the port is one for mqtt://" in connect(None, SECRET) + said[-2]
    assert "s3cret" not in " ".join(said)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtt://me:s3cret@127.0.0.1", "holds a password"),
        ("mqtt://me:s3cret/x@127.0.0.1", "not valid"),
        ("mqtt://me:1/s3cret@127.0.0.1", "not a topic"),
        ("mqtt://me:1#s3cret@127.0.0.1", "not a broker's URL"),
        ("me:s3cret@127.0.0.1", "not a broker's URL"),
        ("http://127.0.0.1", "not a broker's URL"),
        ("mqtt://127.0.0.1:99999", "not valid"),
        ("mqtt://127.0.0.1/a/+", "not a topic"),
        ("", "not a broker's URL"),
    ],
)
def test_a_wrong_url_is_refused_without_being_repeated(url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        BrokerAddress.parse(url)
    assert "s3cret" not in str(refusal.value)


def test_a_url_gives_the_ports_by_default_and_a_topic():
    plain, secure = BrokerAddress.parse("mqtt://localhost"), BrokerAddress.parse("MQTTS://a%40b@[::1]/farm/east/")
    assert (plain.port, plain.tls, plain.topic) == (1883, None, "")
    assert (str(secure), secure.user, secure.topic) == ("[::1]:8883", "a@b", "farm/east")


@settings(max_examples=40)
@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_is_one_level_of_its_own_and_one_key_of_a_template(name, other):
    assert re.fullmatch(r"[\w.~%-]+", level(name), re.ASCII) and (level(name) == level(other)) == (name == other)
    assert JINJA.from_string(template("readings", name)).render(value_json={"readings": {name: 1.5}}) == "1.5"


def test_a_unit_is_given_only_where_the_name_tells_it():
    names = ("Soil (Celsius)", "temp_f", "temperature", "absolute_humidity", "celsius_per_hour", "co2", "温度")
    assert [unit_of(name).get("unit_of_measurement") for name in names] == ["°C", "°F", None, None, None, "ppm", None]
