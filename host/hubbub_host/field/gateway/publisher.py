"""Publishing to an MQTT broker that may be away for any length of time."""

import ssl
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from hubbub_host.base.errors import HubbubError
from hubbub_host.base.wording import counted
from hubbub_host.field.gateway.board import Notify
from hubbub_host.field.gateway.broker_address import PASSWORD_VARIABLE, BrokerAddress

BACKLOG_MAX = 20_000
ONLINE, OFFLINE = "online", "offline"
_IN_FLIGHT_MAX = 20
_KEEP_ALIVE_S = 30
_FIRST_RETRY_S, _RETRY_S_MAX = 0.5, 15.0
_FIRST_ANSWER_S = 10.0
_LAST_WORDS_S = 5.0
_CLOSED = "It closed the connection."

Message = tuple[str, str]  # A topic and its text.


class Publisher:
    """A thread keeps the connection. Of a retained topic only the latest text counts, and each connection gets them
    all again, as the broker may have forgotten them. Other messages wait in order until the broker has taken them.

    The library's own queue has no room for that: it drops the newest when full, and sends old states after new ones.
    """

    def __init__(self, address: BrokerAddress, client_id: str, status_topic: str, notify: Notify) -> None:
        """The broker sets `status_topic` to offline if the connection breaks."""
        self._address, self._client_id, self._status_topic, self._notify = address, client_id, status_topic, notify
        self._lock = threading.Lock()
        self._retained: dict[str, str] = {}
        self._due: dict[str, None] = {}  # Retained topics, in order.
        self._backlog: deque[Message] = deque()
        self._in_flight: dict[int, Message | None] = {}  # By the message's number. None for a retained one.
        self._dropped = 0
        self._has_tried, self._ending = threading.Event(), threading.Event()
        self._refusal: HubbubError | None = None
        self._trouble = ""  # As it was last told.
        self._is_connected = False
        self._thread = threading.Thread(target=self._keep_connected, daemon=True)

    def __enter__(self) -> Self:
        """A broker that refuses the first login or cannot prove its name is an error. One that is away is not."""
        if self._address.exposes_password:
            self._notify("The password crosses the network in the clear. Use mqtts:// if the broker has TLS.")
        self._thread.start()
        self._has_tried.wait(_FIRST_ANSWER_S)
        self._has_tried.set()
        if self._refusal:
            raise self._refusal
        return self

    def __exit__(self, *exception: object) -> None:
        self.retain({self._status_topic: OFFLINE})
        self._ending.set()
        self._thread.join(_LAST_WORDS_S if self._is_connected else 0)
        if unsent := self._dropped + len(self._backlog) + sum(map(bool, list(self._in_flight.values()))):
            self._notify(f"The broker did not get {counted(unsent, 'message')}. The gateway's files have them all.")

    def retain(self, texts: Mapping[str, str]) -> None:
        with self._lock:
            self._due |= {topic: None for topic, text in texts.items() if self._retained.get(topic) != text}
            self._retained |= texts

    def send(self, topic: str, text: str) -> None:
        with self._lock:
            self._backlog.append((topic, text))
            while len(self._backlog) > BACKLOG_MAX:
                self._backlog.popleft()
                self._dropped += 1

    def _keep_connected(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._ending.is_set():
            try:
                self._converse()
                cause = _CLOSED
            except ssl.SSLCertVerificationError as error:
                mend = "Use the name that is in its certificate. If you signed that yourself, add --mqtt-ca FILE."
                cause = self._refused(f"Its certificate is not trusted: {error.verify_message.rstrip('.')}.", mend)
            except HubbubError as error:
                cause = self._refused(error.cause, error.mend)
            except (ssl.SSLError, ConnectionResetError):
                cause = _CLOSED
            except OSError as error:
                cause = f"{error.strerror or error}."
            if self._is_connected:
                retry_s = _FIRST_RETRY_S
            elif cause == _CLOSED:
                cause += " See that the port is one for " + ("mqtts://." if self._address.tls else "mqtt://.")
            with self._lock:
                self._is_connected = False
                self._backlog.extendleft(filter(None, reversed(self._in_flight.values())))
                self._in_flight.clear()
            if self._refusal or self._ending.is_set():
                self._has_tried.set()
                return
            if cause != self._trouble:
                self._trouble = cause
                kept = f"The last {BACKLOG_MAX:,} messages wait for it."
                self._notify(f"The broker at {self._address} is away. {cause} {kept}")
            self._has_tried.set()
            self._ending.wait(retry_s)
            retry_s = min(2 * retry_s, _RETRY_S_MAX)

    def _refused(self, cause: str, mend: str) -> str:
        if not self._has_tried.is_set():
            self._refusal = HubbubError(f"the broker at {self._address}", cause, mend)
        return cause

    def _converse(self) -> None:
        """From connecting until the connection is lost, or all is said."""
        address = self._address
        answers: list[ReasonCode] = []
        client = paho.Client(CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False)
        client.username_pw_set(address.user, address.password)
        if address.tls:
            client.tls_set_context(address.tls)
        client.will_set(self._status_topic, OFFLINE, qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
        client.on_publish = lambda _client, _data, number, *_: self._forget(number)
        client.on_message = lambda _client, _data, message: self._hear(message)
        try:
            client.connect(address.host, address.port, _KEEP_ALIVE_S)
            while not answers and client.loop(0.1) == MQTTErrorCode.MQTT_ERR_SUCCESS:
                pass
            if answers and answers[0] in ("Not authorized", "Bad user name or password"):
                mend = f"Name the user in the URL, as mqtt://USER@HOST, and put the password in {PASSWORD_VARIABLE}."
                raise HubbubError(address, "It refused the user or the password.", mend)
            if answers and not answers[0].is_failure:
                self._greet(client)
                while self._publish_some(client) and client.loop(0.1) == MQTTErrorCode.MQTT_ERR_SUCCESS:
                    pass
        finally:
            if line := client.socket():  # Only a good end may withdraw the will.
                with suppress(OSError):
                    if self._ending.is_set() and not self._in_flight:
                        client.disconnect()
                    line.close()

    def _greet(self, client: paho.Client) -> None:
        client.subscribe(f"{self._address.discovery_prefix}/status", qos=1)
        with self._lock:
            self._due, self._is_connected = dict.fromkeys(self._retained), True
            dropped, self._dropped = self._dropped, 0
        if self._trouble:
            lost = f" {counted(dropped, 'older message')} did not fit; the gateway's files have them." * bool(dropped)
            self._notify(f"The broker at {self._address} is back.{lost}")
        self._trouble = ""
        self._has_tried.set()

    def _forget(self, number: int) -> None:
        self._in_flight.pop(number, None)

    def _hear(self, message: paho.MQTTMessage) -> None:
        """Home Assistant has started, and wants to be told everything."""
        if message.payload == ONLINE.encode() and not message.retain:
            with self._lock:
                self._due = dict.fromkeys(self._retained)

    def _publish_some(self, client: paho.Client) -> bool:
        """Return whether the connection is still needed."""
        is_ending = self._ending.is_set()
        with self._lock:
            while len(self._in_flight) < _IN_FLIGHT_MAX and (self._due or self._backlog):
                if self._due:
                    del self._due[topic := next(iter(self._due))]
                    self._in_flight[client.publish(topic, self._retained[topic], qos=1, retain=True).mid] = None
                else:
                    message = self._backlog.popleft()
                    self._in_flight[client.publish(*message, qos=1).mid] = message
        return bool(self._in_flight) or not is_ending
