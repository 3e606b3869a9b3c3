"""The board driver: the only code that touches the radio, the serial line and the chip."""
