"""The largest inputs that hubbub accepts."""

NODES_MAX = 4000
ROWS_MAX = 20_000_000
QUANTITIES_MAX = 8
STATISTICS_MAX = 48  # Of all quantities together. One frame holds them.
LINKS_MAX = 2_000_000  # Generated ones, directed.
# Of moving nodes.
WAYPOINTS_MAX = 2_000_000
UPDATES_MAX = 1_000_000
LINK_CHANGES_MAX = 20_000_000
MAGNITUDE_MAX = 1e100  # Of a reading: squares and their sums must stay finite.
CHANNEL_MAX = 11  # Of a board's Wi-Fi. MicroPython never changes the driver's default country, which has no more.
# The KB of heap that are free at a chip's prompt without PSRAM, if Wi-Fi is to keep its own. MicroPython's heap can
# double once: to 112,000 bytes on an ESP32, and to 128,000 on most others. The S2's and the C2's are estimates.
ROOM_KB = {
    "ESP32": 106,
    "ESP32-S2": 94,
    "ESP32-C2": 94,
    "ESP32-S3": 122,
    "ESP32-C3": 122,
    "ESP32-C5": 122,
    "ESP32-C6": 122,
}
