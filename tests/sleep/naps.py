"""What a sleeping board does with its radio off, step by step as docs/sleep.md gives it."""


def radio_off_s(up_s, first_window_s, naps, asleep_share):
    """The 10 s after its boot; 14 ms for each listen on its cable, at growing gaps; and 4 ms for each other nap."""
    at_s, gap_s, listens = 10.0, 2.0, 0
    while (at_s := at_s + gap_s) < up_s:
        gap_s, listens = min(gap_s * 65 / 64, 60), listens + 1
    return 10 - first_window_s + 0.014 * listens * asleep_share + 0.004 * naps
