"""Any question, in a run that has a hidden truth. That the nodes agree is then one matter, and being right another."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hubbub_host.base.arrays import finite
from hubbub_host.base.wording import to_digits
from hubbub_host.judging.curves import Curves
from hubbub_host.questions.question import Ending, ErrorAxis, Question, Restated
from hubbub_host.runlog.log import RunLog

_WEIGHTS_SHOWN = 6


class AgainstTruth(Restated):
    def __init__(self, log: RunLog, asked: Question) -> None:
        assert log.meta.truth
        self._allowed, self._is_judged_by_truth = log.meta.truth.tolerance, log.meta.truth.is_target
        words = {
            "tolerance": 1.0,
            "tolerance_text": f"{self._allowed:.3g} of the truth",
            "misfit_text": f"over the tolerance, {self._allowed:.3g}",
            "misfit_column": "error_over_tolerance",
        }
        super().__init__(log, asked, words if self._is_judged_by_truth else {})

    def finish(self, log: RunLog, curves: Curves) -> None:
        self._asked.finish(log, curves)
        self.predictions = self._asked.predictions

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, Any]:
        targets, agreement, true = self.targets, *_both(curves)
        if self._is_judged_by_truth and misfit is not None:
            deviations = curves.final_estimate - targets.of_node
            misfit = float(
                np.nanmax(targets.misfit(np.arange(targets.count), deviations)[~np.isnan(curves.final_error)])
            )
        truth = [finite(value) for value in targets.truth[-1, 0]]
        errors = {
            "truth_error": np.fmax.reduce(true.final_error),
            "truth_rms_error": _late_rms(true),
            "agreement_error": np.fmax.reduce(agreement.final_error),
            "agreement_rms_error": _late_rms(agreement),
        }
        return (
            self._asked.summary(curves, misfit, diverged)
            | {
                "judged_against": "truth" if self._is_judged_by_truth else "readings",
                "healthy": int(targets.healthy[-1, sorted(targets.groups.running)].sum()),
                "truth": truth if self.is_vector else truth[0],
            }
            | {key: None if diverged else finite(error) for key, error in errors.items()}
        )

    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        return self._asked.key_figure(summary)

    def error_axis(self, quantity: str) -> ErrorAxis:
        if not self._is_judged_by_truth:
            return self._asked.error_axis(quantity)
        return ErrorAxis("Error against the truth", False, 6, self._allowed, f"tolerance, {self._allowed:.3g}")

    def show_misfit(self, misfit: float) -> str:
        return f"{misfit:g}" if self._is_judged_by_truth else self._asked.show_misfit(misfit)

    def verdict(self, ending: Ending) -> list[str]:
        summary = ending.summary
        if summary["truth_error"] is None:
            own = self._asked.verdict(replace(ending, is_untrue=True))
            return [*own, "No healthy node has an estimate to hold against the truth."]
        is_right = summary["truth_error"] <= self._allowed
        standing = f", {'within' if is_right else 'beyond'} the tolerance of {self._allowed:.3g}"
        if self.targets.follows_truth:  # The question's own words are about the truth, but the last is of all nodes.
            own = self._asked.verdict(ending)
            is_given = "tolerance" in self.meta.scenario.get(
                "judging", {}
            )  # The default is for a fit that comes to rest.
            return [*(own[:-1] if self._is_judged_by_truth else own), f"{self._at_end(summary)}{standing * is_given}."]
        figures = [
            f"{self._at_end(summary)}{standing}.",
            *self._late_errors(summary),
        ]
        if self._is_judged_by_truth:
            rms = summary["truth_rms_error"]
            size = "" if rms is None else f", with an RMS error of {rms:.2g}"
            when = (sentence.replace("very node", "very healthy node") for sentence in ending.when)
            return [
                f"{f'Ends within {self.tolerance_text}' if is_right else 'Not close to the truth'}{size}.",
                *figures,
                *when,
                *self._read(summary),
            ]
        headline, *rest = self._asked.verdict(replace(ending, is_untrue=not is_right))
        if not is_right:
            headline = f"{headline.removesuffix('.')}, {self._but(summary, headline)}."
        tracked = len(ending.while_tracking(""))  # That sentence belongs to the headline.
        of_truth = [figures[0], *_longest_off(ending), *figures[1:]]
        return [headline, *rest[:tracked], *of_truth, *self._on_agreement(rest[tracked:])]

    def _on_agreement(self, sentences: list[str]) -> list[str]:
        first, *rest = sentences
        return [f"Against what was read: {first[0].lower()}{first[1:]}", *rest]

    def _but(self, summary: dict[str, Any], headline: str) -> str:
        joint = "but" if headline.startswith(("Agreed", "Tracks")) else "and"
        if headline.startswith(("Tracks", "Does not keep up")):  # Those give no value to set the truth beside.
            return f"{joint} ends up to {summary['truth_error']:.2g} from the truth"
        if summary["truth"] is None or self.is_vector or len(self.targets.groups.members) > 1:
            return f"{joint} up to {summary['truth_error']:.2g} from the truth"
        return f"{joint} the truth is {self._shown(summary)}"

    def _at_end(self, summary: dict[str, Any]) -> str:
        whose = "The truth" if len(self.targets.groups.members) == 1 else "The largest group's truth"
        who = (
            "the one healthy node" if summary["healthy"] == 1 else f"the worst of {summary['healthy']:,} healthy nodes"
        )
        return f"{whose} is {self._shown(summary)} at the end, and {who} is off by {summary['truth_error']:.2g}"

    def _late_errors(self, summary: dict[str, Any]) -> Iterator[str]:
        true, read = summary["truth_rms_error"], summary["agreement_rms_error"]
        if true is not None and read is not None:
            yield (
                f"Over the second half of the run, the RMS error is {true:.2g} against the truth, "
                f"and {read:.2g} against the {self.answer_text} of what was read."
            )

    def _read(self, summary: dict[str, Any]) -> Iterator[str]:
        if (error := summary["agreement_error"]) is not None:
            read = self._numbers(self.targets.target[-1, 0].tolist(), summary["truth_error"])
            which = "that" if len(self.targets.groups.members) == 1 else "its own group's"
            yield (
                f"The {self.answer_text} of what was read is {read} at the end, "
                f"and every node is within {error:.2g} of {which}."
            )

    def _shown(self, summary: dict[str, Any]) -> str:
        return self._numbers(summary["truth"] if self.is_vector else [summary["truth"]], summary["truth_error"])

    def _numbers(self, values: list[float | None], error: float) -> str:
        if any(value is None or np.isnan(value) for value in values):
            return "unknown"
        text = ", ".join(to_digits(value or 0.0, max(error, self._allowed / 100)) for value in values[:_WEIGHTS_SHOWN])
        return f"({text}{', ...' * (len(values) > _WEIGHTS_SHOWN)})" if self.is_vector else text


def _longest_off(ending: Ending) -> Iterator[str]:
    """A fault that has ended leaves no trace in the final figures."""
    intervals = _both(ending.curves)[1].intervals
    if ended := [interval for interval in intervals.kept if interval.after_s and interval.until_s]:
        longest = max(ended, key=lambda interval: (interval.until_s or 0) - interval.from_s)
        yield (
            f"Healthy nodes were beyond that tolerance for {intervals.moments_off / intervals.moments:.0%} of the run, "
            f"and from {ending.show(longest.from_s)} to {ending.show(longest.until_s or 0)} up to {longest.peak:.2g} "
            "from the truth."
        )


def _both(curves: Curves) -> tuple[Curves, Curves]:
    assert curves.both
    return curves.both


def _late_rms(curves: Curves) -> float:
    return float(np.sqrt(curves.mean_square_deviation(curves.end_s / 2)))
