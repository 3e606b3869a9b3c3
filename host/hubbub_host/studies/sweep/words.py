"""A sweep's answer in sentences and tables, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from hubbub_host.analysis.rules import same_rules
from hubbub_host.base.wording import counted, duration, listed, printable, rounded
from hubbub_host.report.parts import UNKNOWN, TextTable
from hubbub_host.studies.sweep.intervals import Interval
from hubbub_host.studies.sweep.measures import TIME, Measure
from hubbub_host.studies.sweep.ranking import Answer, Ranking
from hubbub_host.studies.sweep.released import NUMBERED
from hubbub_host.studies.sweep.results import STATUSES, Setting, SweepResults

MARKS = "≈ marks a difference that may be chance; × gives the typical ratio where only that is clear."
_NAMED_MAX = 4
_LIFETIMES = {"first_empty_s": "the first battery was empty", "half_empty_s": "half", "all_empty_s": "all"}


def verdict(answer: Answer) -> list[str]:
    """The first sentence is the headline."""
    results, ranking = answer.results, answer.deciding
    measure = ranking.measure
    if not ranking.ranked:
        troubles = ", ".join(f"{count:,} {status}" for status, count in results.statuses.items() if status != "ok")
        if troubles and not results.counted:
            return ["No setting has a result.", f"Of {counted(results.statuses.total(), 'run')}, {troubles}."]
        return [f"No run has a figure for {measure.name}, so no setting is best."]
    first, best = ranking.ranked[0], ranking.best
    figure = _with_unit(ranking.means[first], measure) + _of_some(ranking, first)
    if len(results.settings) == 1:
        return [f"{measure.title}: {figure}, over {counted(len(results.seeds), 'seed')}."]
    if len(best) == 1:
        on_one = " on this one seed" * (len(results.seeds) == 1)
        lines = [f"Best{on_one}: {first.label}, with {measure.name} {figure}.", *_runner_up(ranking)]
    else:
        are_equal = all(ranking.ranks[setting] == 1 for setting in best)
        lead = f"The first has {figure}, but chance may explain its lead. More seeds may settle it."
        detail = f"Each has {figure}." if are_equal else lead
        lines = [f"A tie in {measure.name}: {_names(best, results)}.", detail]
    lines += _unreliable_rival(ranking)
    if answer.reason and measure != TIME:
        lines.append(f"The settings are ranked by {measure.name}, since {answer.reason}.")
    if sum(bool(setting.counted) for setting in results.settings) == 1:
        return lines
    others = [answer.rankings[other.key] for other in answer.shown[1:]]
    if any(row.get("tracking_rms_error") is not None for row in results.counted):  # They rest once the data stop.
        others = [other for other in others if other.measure != TIME]
    return lines + [_best_by(other, results) for other in others if other.ranked and not other.lacking(other.ranked[0])]


def standing(answer: Answer) -> str:
    """The colour of the page's verdict."""
    ranking, results = answer.deciding, answer.results
    if not ranking.ranked:
        return "bad"
    is_clear = len(ranking.best) == 1 and len(results.seeds) > 1 and not ranking.lacking(ranking.ranked[0])
    return "good" if is_clear and not results.statuses["failed"] and not results.runs_left else "open"


def cautions(results: SweepResults) -> Iterator[str]:
    """What limits the answer."""
    statuses = results.statuses
    if left := results.runs_left:
        yield f"This sweep is partial: {left:,} of its runs are still to come. Give its command again to go on."
    if statuses["failed"]:
        yield f"{statuses['failed']:,} of {counted(statuses.total(), 'run')} failed. The same command tries them again."
    if results.is_divided_alike:
        groups = results.counted[0]["groups"]
        yield f"Every run ended split in {groups} groups, so each node is judged against its own group's answer."
    elif statuses["split"]:
        yield (
            f"{counted(statuses['split'], 'run')} ended split, in more groups than scripted faults made. A lone node "
            "agrees with itself, so such runs are left out of the means."
        )
    if len(results.seeds) == 1 and results.counted:
        yield "One seed gives no interval, so a difference may be chance. Repeat the command with --seeds 10."
    yield from same_rules(pair for setting in results.settings for pair in setting.rules)
    if len({"score" in row for row in results.counted}) > 1:
        yield "Only some of these settings have a score of their own, which is also their error."
    elif _have_other_targets(results):
        yield "These settings do not all end with the same target, so their errors are of different things."
    if earlier := Counter(row["hubbub"] for row in results.rows if row["hubbub"] != results.version):
        kept = " and ".join(f"{count:,} from hubbub {name}" for name, count in earlier.items())
        yield (
            f"Of these runs, {kept} were kept. That version's emulator differs, and it may lack figures such as the "
            "tracking error. The column hubbub in sweep.csv tells them apart. To run them all anew, name another "
            "folder with --out."
        )
    if NUMBERED in results.settings[0].columns:
        yield "Version 0.1.0 did not store the settings' names. Give the sweep's command again to have them."


def remarks(settings: Sequence[Setting]) -> Iterator[str]:
    """On single settings: their troubles, the rule that ran, and their batteries."""
    for setting in settings:
        for remark in filter(None, (_troubles(setting), setting.rule_remark, _lifetime(setting))):
            yield f"{setting.label}: {remark.removesuffix('.')}."


def means_table(answer: Answer, settings: Sequence[Setting], measures: Sequence[Measure]) -> TextTable:
    rankings = [answer.rankings[measure.key] for measure in measures]
    best = answer.deciding.best if len(answer.order) > 1 and answer.deciding in rankings else []
    marks = dict.fromkeys(best, " (best)" if len(best) == 1 else " (tie)")
    rows = [[one.label + marks.get(one, ""), *(mean_text(ranking, one) for ranking in rankings)] for one in settings]
    return TextTable(["Setting", *(measure.heading for measure in measures)], rows)


def differences_table(answer: Answer, settings: Sequence[Setting]) -> TextTable | None:
    """Each setting less the first, seed by seed."""
    others = [setting for setting in settings[1:] if setting.counted]
    if not answer.deciding.ranked or not others:
        return None
    rankings = [answer.rankings[one.key] for one in answer.shown if one.by_seed(settings[0])]
    rows = [[setting.label, *(difference_text(one, setting, settings[0]) for one in rankings)] for setting in others]
    return TextTable(["Setting", *(ranking.measure.heading for ranking in rankings)], rows)


def mean_text(ranking: Ranking, setting: Setting) -> str:
    mean = ranking.means[setting]
    if mean.runs:
        return f"{mean}{f' ({mean.runs} of {len(setting.rows)})' * (mean.runs < len(setting.rows))}"
    if not setting.counted:
        return why_lacking(setting)
    return "never" if ranking.measure == TIME else UNKNOWN


def why_lacking(setting: Setting, measure: Measure | None = None) -> str:
    if not setting.counted:
        return " or ".join(status for status in STATUSES if setting.count(status)) or "not run"
    return "never converged" if measure and "converge" in measure.key else "without this figure"


def difference_text(ranking: Ranking, setting: Setting, other: Setting) -> str:
    difference = ranking.difference(setting, other)
    if not difference.runs:
        return UNKNOWN
    some = f" ({difference.runs} of {len(setting.rows)})" * (difference.runs < len(setting.rows))
    doubt = ""
    if difference.low <= 0 <= difference.high and difference.low < difference.high:
        ratio = ranking.ratio(setting, other)
        doubt = " ≈" if ratio is None else f" (×{_factor(ratio)})"
    return f"{'+' * (difference.mean > 0)}{difference}{some}{doubt}"


def _factor(ratio: float) -> str:
    return rounded(float(f"{ratio:.2g}"))


def _with_unit(interval: Interval, measure: Measure) -> str:
    return f"{interval} {measure.unit}".rstrip()


def _of_some(ranking: Ranking, setting: Setting) -> str:
    runs = ranking.means[setting].runs
    return f" in the {runs} of {len(setting.rows)} runs that have one" * (runs < len(setting.rows))


def _names(settings: Sequence[Setting], results: SweepResults) -> str:
    if len(settings) == len(results.settings) > 2:
        return f"all {len(settings):,} settings"
    if len(settings) > _NAMED_MAX and set(settings) == {one for one in results.settings if one.counted}:
        return f"all {len(settings):,} settings that have a result"
    labels = [f"({one.label})" if "," in one.label else one.label for one in settings[:_NAMED_MAX]]
    labels += [f"{len(settings) - _NAMED_MAX:,} more"] * (len(settings) > _NAMED_MAX)
    return f"{', '.join(labels[:-1])} and {labels[-1]}"


def _runner_up(ranking: Ranking) -> Iterator[str]:
    first, *others = ranking.ranked
    if not others:
        yield f"No other setting has a figure for {ranking.measure.name}."
        return
    is_ahead = ranking.measure.sign * (ranking.means[others[0]].mean - ranking.means[first].mean) <= 0
    pair = (others[0], first) if ranking.measure.sign > 0 else (first, others[0])
    if not is_ahead and (behind := ranking.difference(*pair)).mean > 0:
        by_seed = ", seed by seed" * (behind.runs > 1)
        if behind.low <= 0 and (ratio := ranking.ratio(*pair)):
            yield f"Next is {others[0].label}, typically behind by a factor of {_factor(ratio)}."
            return
        yield f"Next is {others[0].label}, behind by {_with_unit(behind, ranking.measure)}{by_seed}."


def _unreliable_rival(ranking: Ranking) -> Iterator[str]:
    """The setting that the table seems to favour, if that is not the first."""
    rival = min(ranking.ranked, key=lambda setting: ranking.measure.sign * ranking.means[setting].mean)
    if rival not in ranking.best:
        figure = _with_unit(ranking.means[rival], ranking.measure)
        yield f"It is {figure} for {rival.label}, but only{_of_some(ranking, rival)}, so that ranks lower."


def _best_by(ranking: Ranking, results: SweepResults) -> str:
    measure, first = ranking.measure, ranking.ranked[0]
    figure = _with_unit(ranking.means[first], measure) + _of_some(ranking, first)
    if _NAMED_MAX < len(ranking.best) < len(ranking.ranked):
        return f"By {measure.name}, {len(ranking.best):,} settings tie, led by {first.label} ({figure})."
    if len(ranking.best) > 1:
        return f"By {measure.name}, a tie: {_names(ranking.best, results)}."
    return f"By {measure.name}, the best is {first.label} ({figure})."


def _have_other_targets(results: SweepResults) -> bool:
    """Fits differ in theirs as a rule: a tracker's is the true weights."""
    targets = {(row["seed"], str(row["target"])) for row in results.counted if "msd_db" not in row}
    return len(targets) > len({seed for seed, _ in targets})


def _troubles(setting: Setting) -> str:
    runs = len(setting.rows)
    counts = [f"{setting.count(kind)} of {runs} " * (runs > 1) + kind for kind in STATUSES[1:] if setting.count(kind)]
    failures = [row["failure"] for row in setting.rows if row["failure"]]
    causes = Counter(title for row in setting.rows for title in set(row.get("causes", ())))
    commonest = sorted(causes.items(), key=lambda item: (-item[1], item[0]))[:2]
    likely = [title[0].lower() + title[1:] + f" ({count} of {runs})" * (runs > 1) for title, count in commonest]
    parts = [", ".join(counts), *map(printable, failures[:1]), f"likely trouble: {listed(likely)}" * bool(likely)]
    return "; ".join(part.removesuffix(".") for part in parts if part)


def _lifetime(setting: Setting) -> str:
    parts, runs = [], len(setting.rows)
    for key, what in _LIFETIMES.items():
        if times_s := [row[key] for row in setting.rows if row.get(key) is not None]:
            some = f" in the {len(times_s)} of {runs} runs that got so far" * (len(times_s) < runs)
            parts.append(f"{what} after {duration(fmean(times_s))}{some}")
    return "on average, " + "; ".join(parts) if parts else ""
