"""The figures by which a sweep compares its settings, and which of them answers its question."""

from typing import NamedTuple

from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import choose_from, quoted
from hubbub_host.studies.sweep.results import Setting, SweepResults


class Measure(NamedTuple):
    key: str  # Its column in sweep.csv.
    name: str  # As it stands within a sentence.
    unit: str = ""
    sign: int = 1  # 1 if less is better, -1 if more is, and 0 if it ranks nothing.
    needs_a_network: bool = True  # It means nothing in a split run.

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:] if self in _MEASURES else self.name

    @property
    def heading(self) -> str:
        return self.title + f" ({self.unit})" * bool(self.unit)

    def by_seed(self, setting: Setting) -> dict[int, float]:
        rows = setting.counted if self.needs_a_network else setting.rows
        return {row["seed"]: row[self.key] for row in rows if row.get(self.key) is not None}


ERROR = Measure("error", "error")
TIME = Measure("converged_s", "time to converge", "s")
_MEASURES = (
    ERROR,
    TIME,
    Measure("airtime_to_converge_s", "airtime to converge", "s"),
    Measure("airtime_s", "airtime", "s"),
    Measure("frames_to_converge", "frames to converge"),
    Measure("frames", "frames"),
    Measure("rounds_to_converge", "rounds to converge"),
    Measure("tracking_rms_error", "tracking error"),
    Measure("error_over_spread", "error over spread"),
    Measure("error_over_target", "error over target"),
    Measure("score", "score"),
    Measure("final_score", "final score"),
    Measure("msd_db", "MSD", "dB"),
    Measure("true_msd_db", "MSD from true weights", "dB"),
    Measure("mse_ratio", "MSE ratio"),
    Measure("prediction_mse", "prediction MSE"),
    Measure("truth_error", "error from truth"),
    Measure("truth_rms_error", "RMS from truth"),
    Measure("agreement_rms_error", "RMS from readings"),
    Measure("busy_share", "busy share"),
    Measure("awake_share", "awake share", needs_a_network=False),
    Measure("charge_mah", "charge", "mAh", needs_a_network=False),
    Measure("life_days", "battery life", "days", -1, False),
    # The runs that lack these are the best ones.
    Measure("first_empty_s", "first battery empty", "s", 0, False),
    Measure("half_empty_s", "half of the batteries empty", "s", 0, False),
    Measure("all_empty_s", "all batteries empty", "s", 0, False),
)
_OF_A_COLUMN = {"error": "error", "tracking_rms_error": "tracking error"}


def measures_of(results: SweepResults) -> dict[str, Measure]:
    """Error, time and airtime, and all others that some run has."""
    present = {key for row in results.rows for key, value in row.items() if value is not None}
    known = [measure for at, measure in enumerate(_MEASURES) if at < 4 or measure.key in present]
    return {measure.key: measure for measure in (*known, *column_measures(results))}


def column_measures(results: SweepResults) -> list[Measure]:
    """With several quantities or statistics, the errors of each."""
    found = {
        f"{column}_{key}": f"{column} {name}"
        for key, name in _OF_A_COLUMN.items()
        for row in results.counted
        for column, figures in row.get("statistics", {}).items()
        if figures.get(key) is not None
    }
    return [Measure(key, name) for key, name in found.items()]


def check_measure(key: str | None) -> None:
    """Before any run, so that a slip of the pen is found at once. Only the runs tell which figures the sweep has."""
    known = [measure.key for measure in _MEASURES if measure.sign]
    if key is not None and key not in known and not key.endswith("_error"):
        raise InputError("--by", f"there is no figure {quoted(key)} to rank by.", choose_from(key, known))


def named_measure(results: SweepResults, key: str, place: str = "--by") -> Measure:
    measures = {measure.key: measure for measure in measures_of(results).values() if measure.sign}
    if key not in measures:
        raise InputError(place, f"this sweep has no figure {quoted(key)} to rank by.", choose_from(key, measures))
    return measures[key]


def deciding_measure(results: SweepResults) -> tuple[Measure, str]:
    """The one that answers the sweep's question, and the reason, which is to follow "since"."""
    runs, measures = results.counted, measures_of(results)

    def some_have(key: str) -> bool:
        return any(run.get(key) is not None for run in runs)

    def all_have(key: str) -> bool:  # An MSD of exactly 0 has no decibels. The error then ranks that run fairly.
        return some_have(key) and all(run.get(key) is not None for run in runs if run["error"] is not None)

    if some_have("score"):
        return measures["score"], "the algorithm has a score of its own"
    converges = _converges_reliably(results)
    unsettled = "no setting converged in all its runs"
    if any("msd_db" in run for run in runs):
        drifts = some_have("prediction_mse") and any(run.get("drifts") for run in runs)
        reason = "the data drift" if drifts else "a filter that tracks never rests" if results.has_trackers else ""
        keys = ["true_msd_db", *["prediction_mse"] * bool(reason), "msd_db"]
        if reason or not converges:
            return measures[next(filter(all_have, keys), "error")], reason or unsettled
    elif some_have("tracking_rms_error"):
        return measures["tracking_rms_error"], "the readings keep changing"
    elif all_have("truth_rms_error") and all(run.get("judged_against") == "truth" for run in runs):
        return measures["truth_rms_error"], "the runs are judged against the truth"
    return (TIME, "the answer is fixed") if converges else (ERROR, unsettled)


def shown_measures(results: SweepResults, first: Measure) -> list[Measure]:
    """For the main table and the figures. All others are in settings.csv."""
    measures = measures_of(results)
    has_score = "score" in measures  # The final score is the error, under the name that fits.
    keys = [first.key, "final_score" if has_score else "error", "converged_s"]
    keys += [*["airtime_to_converge_s"] * (first == TIME), "airtime_s"]
    keys += ["truth_rms_error"] * ("msd_db" not in measures) + ["life_days"]
    chosen = (measures[key] for key in dict.fromkeys(keys) if key in measures)
    return [one for one in chosen if one in (first, TIME) or any(one.by_seed(setting) for setting in results.settings)]


def _converges_reliably(results: SweepResults) -> bool:
    """In every counted run of one of the settings that lost the fewest."""
    finished = [(setting, len(setting.rows) - setting.count("failed")) for setting in results.settings]
    shares = {setting: len(setting.counted) / runs for setting, runs in finished if setting.counted}
    most = max(shares.values(), default=0)
    return any(share == most and len(TIME.by_seed(one)) == len(one.counted) for one, share in shares.items())
