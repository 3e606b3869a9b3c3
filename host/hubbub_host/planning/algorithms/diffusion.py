"""Diffusion LMS, the baseline in which every node adapts and broadcasts."""

from hubbub_host.planning.algorithms.base import Setup
from hubbub_host.planning.algorithms.regression import LmsKeys
from hubbub_host.scenario.problem import Problem
from hubbub_node.algorithms.regression.diffusion_admm import OFFERS
from hubbub_node.algorithms.regression.diffusion_lms import WEIGHTS
from hubbub_node.algorithms.regression.diffusion_tracker import STATE

_HURRIED_MS = 60


class DiffusionLmsKeys(LmsKeys):
    def set_up(self, problem: Problem) -> Setup:
        if self.chooses_memory(problem):
            self.check_fits_frame(problem, STATE, lambda weights: weights + 2)
            return self.self_tuning(problem, "diffusion_tracker", "diffusion-lms-newton", _HURRIED_MS)
        if setup := self.stepped(problem, "diffusion_lms", self.normalised):
            self.check_fits_frame(problem, WEIGHTS, lambda weights: weights)
            for config in setup.overrides.values():
                config["settings"] = setup.settings | config["settings"]
            return setup
        self.check_fits_frame(problem, OFFERS, lambda weights: weights + 1)
        return self.fitting(problem, "diffusion_admm", "diffusion-admm")


ALGORITHMS = {"diffusion-lms": DiffusionLmsKeys}
