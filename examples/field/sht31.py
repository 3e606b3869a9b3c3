"""A Sensirion SHT3x on I2C. This runs on the board: `read` returns named columns, and raises if it cannot."""

from time import sleep_ms

from machine import I2C, Pin

ADDRESS = 0x44
bus = I2C(0, scl=Pin(22), sda=Pin(21))


def read() -> dict[str, float]:
    bus.writeto(ADDRESS, b"\x24\x00")  # One measurement, at high repeatability.
    sleep_ms(16)
    data = bus.readfrom(ADDRESS, 6)
    celsius, humidity = -45 + 175 * share(data[:3]), 100 * share(data[3:])
    return {"celsius": round(celsius, 2), "humidity": round(humidity, 2)}  # The sensor resolves no more.


def share(word: bytes) -> float:
    """Two bytes and their CRC-8, as a number from 0 to 1."""
    crc = 0xFF
    for byte in word:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ (0x31 if crc & 0x80 else 0)) & 0xFF
    if crc:
        raise OSError("the sensor's checksum is wrong")
    return (word[0] << 8 | word[1]) / 65535
