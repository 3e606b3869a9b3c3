"""Token LMS with a given step: (15) in Lopes and Sayed, "Randomized Incremental Protocols over Adaptive Networks".

    psi <- psi + mu u* (d - u psi)

The paper's psi is the token's `cargo`, its u and d are the holder's `row`, and its mu is `_step`. The data are real,
so u* is the transpose. The paper's n(i), the order of the holders, comes from the walk (links/walks).
"""

from hubbub_node.compat import load, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.samples import SampleQueue
from hubbub_node.links.tokens import BaseTokenAlgorithm, Token
from hubbub_node.maths.lms import lms_update


class TokenLms(BaseTokenAlgorithm):
    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings, settings["weights"])
        self._samples = SampleQueue(node, len(self.w) + 1, settings["timed"])
        self._step = words(2)
        self._step[0], self._step[1] = settings["step_q29"], settings["step_shift"]
        self._adapt = load(settings["service"]).nlms_update if "service" in settings else lms_update

    def on_row(self, row: Values) -> None:
        self._samples.put(row)

    def update(self, token: Token) -> bool:
        w, cargo, row = self.w, token.cargo, self._samples.take()
        if row is not None and not self._adapt(cargo, row, len(w), self._step):  # Equation (15).
            self.spoil(token)
        for index in range(len(w)):
            w[index] = cargo[index]
        return row is not None


ALGORITHM = TokenLms
