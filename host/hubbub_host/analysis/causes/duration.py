"""Runs that ended before their nodes had settled."""

from collections.abc import Iterator

from hubbub_host.analysis.causes.advice import run_longer
from hubbub_host.analysis.causes.cause import Cause, can_run_longer, fell_short, keeps_coming, round_s, settling_s
from hubbub_host.analysis.causes.trends import falling_misfit, last_change_s
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import counted, rounded
from hubbub_host.runlog.log import RunLog

TOO_SOON = "The run ended too soon"
MARGIN = 3  # On the time still needed, since the slowest part of an error is the last to show.


def late_readings(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    is_off = (outcome.agreement.final_misfit > outcome.targets.tolerance).any()
    if is_off and keeps_coming(outcome) and not fell_short(outcome):
        text = (
            f"The last change came at {outcome.clock.show(outcome.changes_s[-1])}. The network follows each with a "
            "lag, so some error at the end is to be expected."
        )
        yield Cause("The readings kept coming", text)


def too_soon(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if outcome.meta.tracks or outcome.has_settled or not can_run_longer(outcome):
        return
    tracking, end_s, tolerance = outcome.tracking, outcome.curves.end_s, outcome.targets.tolerance
    if tracking and tracking.lags and not tracking.stays_away:
        return
    trend, changed_s = falling_misfit(outcome, log), last_change_s(outcome, log)
    if trend and trend.last > tolerance:
        more_s = trend.time_to_s(tolerance)
        text = f"The error was still falling. At that rate it would take about {rounded(more_s)} s more."
        yield Cause(TOO_SOON, f"{text} {run_longer(outcome, end_s + MARGIN * more_s)}", True)
    elif (
        end_s - changed_s < settling_s(outcome) and not outcome.meta.own
    ):  # Only a trend shows that a user's would mend.
        text = (
            f"The last new {outcome.question.sample_noun} or fault came at {outcome.clock.show(changed_s)}, and left "
            "the network little time to follow."
            if changed_s
            else f"It lasted only {counted(int(end_s / round_s(outcome)), 'round')} of frames."
        )
        yield Cause(TOO_SOON, f"{text} {run_longer(outcome, changed_s + 2 * settling_s(outcome))}", True)
