from machine import Pin

fan = Pin(26, Pin.OUT)


def on_estimate(celsius: "float | None") -> None:
    fan.value(celsius is not None and celsius > 28)
