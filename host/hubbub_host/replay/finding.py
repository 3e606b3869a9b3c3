"""What a replay found."""

from dataclasses import dataclass, field


@dataclass(frozen=True, order=True)
class Difference:
    time_s: float
    node: int
    record: str  # Such as "frames row 12".
    what: str


@dataclass
class Finding:
    estimates: int = 0  # Reproduced.
    frames: int = 0
    recorded_estimates: int = 0
    spans: int | None = None  # Of a run on boards.
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lines(self, names: list[str]) -> list[str]:
        if self.differences:
            first = min(self.differences)
            who = f"node {names[first.node]}" if 0 <= first.node < len(names) else "no known node"
            where = f"{first.record} ({who}, {first.time_s:,.12g} s)"
            return [f"The replay differs. The first record that does is {where}: {first.what}", *self.notes]
        spans = "" if self.spans is None else f", over {self.spans:,} span{'s' * (self.spans != 1)} logged in full"
        lines = [f"Reproduced bit for bit: {self.estimates:,} estimates and {self.frames:,} frames{spans}."]
        if rest := self.recorded_estimates - self.estimates:
            lines.append(f"Estimates that were not replayed, since not every input was logged there: {rest:,}.")
        return lines + self.notes


def shown(values: object) -> str:
    if isinstance(values, bytes):
        return values.hex()
    if isinstance(values, tuple | list):
        return "nothing" if not values else ", ".join(map(shown, values))
    return "nothing" if values is None else repr(values)
