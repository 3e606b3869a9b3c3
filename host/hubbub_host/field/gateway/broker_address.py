"""Where an MQTT broker is, and how to log in. No message repeats the URL, which may hold a password by mistake."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hubbub_host.base.errors import InputError

PASSWORD_VARIABLE = "HUBBUB_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TOPIC = re.compile(r"[\w.-]{1,64}(/[\w.-]{1,64}){0,7}", re.ASCII)
_FORM = f"Write mqtt://HOST, or mqtts://USER@HOST:PORT for TLS. A password goes in {PASSWORD_VARIABLE}."
_TOPIC_FORM = "Use letters, digits, - and _, with / between the levels."


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    topic: str  # What all the run's topics begin with; empty for the default.
    discovery_prefix: str

    @classmethod
    def parse(cls, url: str, ca_file: Path | None = None, discovery_prefix: str | None = None) -> "BrokerAddress":
        try:
            parts = urlsplit(url.strip())
            port, host = parts.port, (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise InputError("--mqtt", "the URL's host or port is not valid.", _FORM) from None
        if parts.scheme not in _PORTS or not host or port == 0 or parts.query or parts.fragment:
            raise InputError("--mqtt", "this is not a broker's URL.", _FORM)
        if parts.password is not None:
            cause = "the URL holds a password, which all users of this computer could see."
            raise InputError("--mqtt", cause, f"Leave it out, and put it in {PASSWORD_VARIABLE}.")
        topic, prefix = parts.path.strip("/"), "homeassistant" if discovery_prefix is None else discovery_prefix
        if topic and not _TOPIC.fullmatch(topic):
            raise InputError("--mqtt", "the URL's path is not a topic.", _TOPIC_FORM)
        if not _TOPIC.fullmatch(prefix):
            raise InputError("--discovery-prefix", "this is not a topic.", _TOPIC_FORM)
        if topic == prefix:
            raise InputError("--mqtt", "the URL's path is Home Assistant's own topic.", "Choose another, or none.")
        user, password = unquote(parts.username or "") or None, os.environ.get(PASSWORD_VARIABLE) or None
        if password and not user:
            raise InputError("--mqtt", f"{PASSWORD_VARIABLE} is set, but the URL names no user.", _FORM)
        if ca_file and parts.scheme == "mqtt":
            raise InputError("--mqtt-ca", "mqtt:// does not use TLS.", "Write mqtts://.")
        tls = _verifying(ca_file) if parts.scheme == "mqtts" else None
        return cls(host, port or _PORTS[parts.scheme], user, password, tls, topic, prefix)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def exposes_password(self) -> bool:
        try:
            is_local = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            is_local = self.host == "localhost"
        return bool(self.password) and not (self.tls or is_local)


def _verifying(ca_file: Path | None) -> ssl.SSLContext:
    """It checks the broker's certificate and its name."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else f"cannot read it: {error.strerror}"
        raise InputError(ca_file, f"{cause}.", "Name the PEM file of the authority that signed the broker's.") from None
