"""A node's status as the cells of a table."""

from collections.abc import Mapping, Sequence

from hubbub_host.base.wording import duration

HEALTH_HEADINGS = ("State", "Estimate", "Hops", "Hears", "Up for", "Awake", "Boot", "Trouble")
_WEIGHTS_SHOWN = 4
LOG_FULL_PERCENT = 90


def health_cells(
    estimate: Sequence[float | None] | None, hops: int, health: Mapping[str, int], trouble: str = ""
) -> list[str]:
    shown = ", ".join("none" if value is None else f"{value:.6g}" for value in (estimate or ())[:_WEIGHTS_SHOWN])
    return [
        "running" if health["order"] & 1 else "stopped",
        shown + ", ..." * (len(estimate or ()) > _WEIGHTS_SHOWN) or ("saturated" if health["width"] < 0 else "none"),
        str(hops),
        str(health["heard"]),
        duration(health["up_s"]),
        f"{health['awake_s'] / health['up_s']:.1%}" if health["up_s"] else "",
        str(health["boot"]),
        ", ".join(filter(None, [trouble, *troubles_in(health)])),
    ]


def troubles_in(health: Mapping[str, int]) -> list[str]:
    troubles = [
        f"{health[key]:,} {what}"
        for key, what in (("failed_reads", "failed reads"), ("saturations", "saturations"), ("rejected", "bad frames"))
        if health[key] > 0
    ]
    if health["log_percent"] >= LOG_FULL_PERCENT:
        troubles.append(f"log {health['log_percent']}% full")
    return troubles
