"""An LED or a NeoPixel that is dark without a fresh estimate, blinks while neighbours differ, and is steady if not."""

import machine

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.port import Config
from hubbub_node.outputs.records import AGREED, FRESH

if TYPE_CHECKING:
    from hubbub_node.outputs.control import Outputs

_BRIGHTNESS = const(48)  # Of 255, which dazzles and draws 20 mA a colour.
_WS2812_NS = (400, 850, 800, 450)  # High and low for a 0, and for a 1.


class Light:
    def __init__(self, settings: Config) -> None:
        self._span = settings["span"]
        self._led, self._pixel = [
            pin if pin is None else machine.Pin(pin, machine.Pin.OUT) for pin in settings["lights"]
        ]
        self._is_lit = False
        self._colour = b""

    def show(self, outputs: "Outputs") -> None:
        self._is_lit = outputs.state == AGREED or (outputs.state == FRESH and not self._is_lit)
        if self._led:
            self._led.value(self._is_lit)
        if self._pixel:
            colour = self._colour_of(outputs.values[0] if self._is_lit and outputs.values else None)
            if colour != self._colour:
                self._colour = colour
                machine.bitstream(self._pixel, 0, _WS2812_NS, colour)

    def _colour_of(self, value: float | None) -> bytes:
        """Blue at the span's low end, through green, to red at its high end. The pixel takes green first."""
        if value is None:
            return bytes(3)
        low, high = self._span
        place = round(_BRIGHTNESS * max(-1, min(1, 2 * (value - low) / (high - low) - 1)))
        return bytes((_BRIGHTNESS - abs(place), max(place, 0), max(-place, 0)))
