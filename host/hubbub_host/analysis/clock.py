"""Run time, and the readings' own time where they had one."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import quoted

_UNITS_S = {"": 1, "s": 1, "min": 60, "h": 3600, "d": 86400}
_ANY_DAY = date(2000, 1, 1)


@dataclass(frozen=True)
class Clock:
    start: datetime | None = None  # What the readings' clock showed when the run began.
    dated: bool = False
    speed: float = 1.0
    end_s: float = 0.0
    round_s: float | None = None  # The length of a synchronous round, in a run that has them.
    is_utc: bool = False

    @classmethod
    def of(cls, stored: dict[str, Any] | None, end_s: float) -> "Clock":
        """`stored` is a log's meta.clock."""
        if not stored:
            return cls(end_s=end_s)
        dated = "-" in stored["start"]
        start = datetime.fromisoformat(stored["start"] if dated else f"{_ANY_DAY} {stored['start']}")
        return cls(start.replace(tzinfo=None), dated, stored["speed"], end_s, is_utc=stored.get("is_utc", False))

    def moment(self, time_s: float) -> datetime:
        assert self.start is not None
        return self.start + timedelta(seconds=time_s * self.speed)

    def run_time_s(self, moment: datetime) -> float:
        assert self.start is not None
        return (moment - self.start).total_seconds() / self.speed

    def stamp(self, time_s: float) -> str:
        """The readings' time in full, for a table."""
        moment = self.moment(time_s)
        if self.is_utc:
            return moment.isoformat(" ", "milliseconds") + "+00:00"
        return (moment.isoformat(" ") if self.dated else moment.time().isoformat())[: 23 if self.dated else 12]

    def round_at(self, time_s: float) -> int:
        """The round that is under way or has just ended."""
        assert self.round_s
        return math.ceil(round(time_s / self.round_s, 9))

    def show(self, time_s: float) -> str:
        """For a sentence."""
        seconds = f"{round(time_s, 3):,.12g} s"
        if self.round_s:
            seconds = f"round {self.round_at(time_s):,}" + f" ({seconds})" * (self.start is None)
        if self.start is None:
            return seconds
        one_day = not self.dated or self.moment(self.end_s).date() == self.start.date()
        return f"{self.moment(time_s):{'' if one_day else '%Y-%m-%d '}%H:%M:%S} ({seconds})"

    def parse(self, text: str, option: str) -> float:
        """Seconds of run time from "90", "1.5h", "12:00" or "2004-03-04 12:00"."""
        number = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(s|min|h|d|)\s*", text)
        time_s = float(number[1]) * _UNITS_S[number[2]] if number else self._parse_moment(text.strip(), option)
        if not 0 <= time_s <= self.end_s + 1e-6:
            span = f"{self.show(0)} to {self.show(self.end_s)}"
            raise InputError(option, f"{quoted(text)} is outside the run.", f"Choose a time from {span}.")
        return min(time_s, self.end_s)

    def _parse_moment(self, text: str, option: str) -> float:
        mend = "Give run time, such as 90, 15min or 2h"
        if self.start is None:
            cause = f"{quoted(text)} is not a number of seconds, and this run's readings had no clock times."
            raise InputError(option, cause, mend + ".")
        try:
            if self.dated and re.match(r"\d{4}-", text):
                moment = datetime.fromisoformat(text)
                moment = moment.astimezone(UTC) if self.is_utc and moment.tzinfo else moment
                return self.run_time_s(moment.replace(tzinfo=None))
            of_day = time.fromisoformat(re.sub(r"^(\d):", r"0\1:", text)).replace(tzinfo=None)
        except ValueError:
            raise InputError(option, f"{quoted(text)} is not a time.", f'{mend}, or "{self.stamp(0)}".') from None
        day_s = 86400 / self.speed
        time_s = self.run_time_s(datetime.combine(self.start.date(), of_day))
        time_s -= day_s * math.floor(time_s / day_s)
        if self.dated and time_s + day_s <= self.end_s:
            cause = f"the run passes {quoted(text)} on more than one day."
            raise InputError(option, cause, f'Add the date, as in "{self.stamp(time_s)}".')
        return time_s
