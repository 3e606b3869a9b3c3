"""`machine.Signal`, which works on any pin. The emulator's stand-ins use it too."""


class Signal:
    def __init__(self, pin: object, invert: bool = False) -> None:
        self._value, self._invert = pin.value, bool(invert)  # type: ignore[attr-defined]

    def value(self, *level: object) -> "int | None":
        if not level:
            return int(self._value() != self._invert)
        self._value(bool(*level) != self._invert)
        return None

    __call__ = value

    def on(self) -> None:
        self.value(1)

    def off(self) -> None:
        self.value(0)
