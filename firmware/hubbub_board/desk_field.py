"""The field layer on a desk: the radio goes off between windows, but the chip stays up for the host."""

from time import ticks_ms

from hubbub_board.station import Station
from hubbub_node.compat import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

    from hubbub_node.port import Config


class DeskFieldStation(Station):
    """A FieldPort. Where config["field"] is None, the program only wants the clock and the signal strength."""

    def make_node(self, config: "Config") -> "Any":
        self.set_radio(True)
        if config["field"] is None:
            return super().make_node(config)
        from hubbub_node.field.layer import FieldNode

        return FieldNode(config, self)

    def now_ms(self) -> "Any":
        return ticks_ms()

    def set_radio(self, on: bool) -> None:
        if on != self.radio.is_on:
            self.radio.is_on, self.radio.queue_end = on, 0
            if on:
                self.radio.switch_on()
            else:
                self.radio.switch_off()

    def rssi(self) -> "Any":
        return self.radio.heard[2]

    def keep_order(self, order: int) -> int:
        return order
