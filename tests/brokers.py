"""A real Mosquitto of the test's own, on a free port of the loopback address. The fixture `broker` gives one."""

import getpass
import socket
import subprocess
import time

from paho.mqtt import client as paho

PATIENCE_S = 120


def eventually(is_so):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := is_so()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Broker:
    """It forgets everything when it stops, retained messages too, and starts again on the same port."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._process, self._listeners = None, []

    def start(self, *settings):
        """`settings` are lines of mosquitto.conf, which follow the listener's."""
        lines = [f"user {getpass.getuser()}", "max_queued_messages 0", f"listener {self.port} 127.0.0.1"]
        path, log = self.folder / "mosquitto.conf", self.folder / "mosquitto.log"
        path.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"]), ""]))
        with log.open("w") as file:
            self._process = subprocess.Popen([self.program, "-c", path], stderr=file)
        eventually(lambda: " running\n" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()
        return self

    def stop(self):
        """Its listeners end with it."""
        for listener in self._listeners:
            listener.close()
        self._listeners.clear()
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def listen(self, user=None, password=None, ca_file=None):
        self._listeners.append(Listener(self.port, user, password, ca_file))
        return self._listeners[-1]


class Listener:
    """Subscribed to everything. `messages` has each topic and text in order, and `latest` each topic's last text."""

    def __init__(self, port, user, password, ca_file):
        self.messages, self.latest, self.retained, subscribed = [], {}, set(), []
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.username_pw_set(user, password)
        if ca_file:
            client.tls_set(str(ca_file))
        client.on_message = self._take
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", port)
        client.subscribe("#", qos=1)
        client.loop_start()
        eventually(lambda: subscribed)

    def _take(self, client, _, message):
        if message.retain:  # It was published before this listener came.
            self.retained.add(message.topic)
        self.messages.append((message.topic, message.payload.decode()))
        self.latest = self.latest | dict(self.messages[-1:])  # A new dict, which the test's thread can go through.

    def publish(self, topic, text):
        self._client.publish(topic, text, qos=1).wait_for_publish(PATIENCE_S)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
