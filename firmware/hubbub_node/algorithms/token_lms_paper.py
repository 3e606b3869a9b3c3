"""Token LMS with a given step: equation (15) of Lopes and Sayed, "Randomized Incremental Protocols"."""

from hubbub_node.compat import TYPE_CHECKING, const, micropython, ptr32, words
from hubbub_node.samples import SampleQueue
from hubbub_node.tokens import TokenAlgorithm

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values


class PaperTokenLms(TokenAlgorithm):
    """w <- w + mu u^T (d - u w), one row a visit."""

    def __init__(self, node: "Node", settings: "Config") -> None:
        super().__init__(node, settings, settings["weights"])
        self.w = self.cargo
        self._samples = SampleQueue(node, len(self.w) + 1, settings["timed"])
        self._step = words(2)
        self._step[0], self._step[1] = settings["step_q29"], settings["step_shift"]

    def on_sample(self, sample: "Values") -> None:
        self._samples.put(sample)

    def update(self) -> bool:
        row = self._samples.take()
        if row is None:
            return False
        if not lms_update(self.w, row, len(self.w), self._step):
            self.node.saturated()
            self.spoil()
        return True


_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)


@micropython.viper
def lms_update(w: ptr32, row: ptr32, count: int, step: ptr32) -> int:
    """One update, or 0 if a number left its range. `row` is u and then d; mu is step[0] / ONE * 2 ** step[1]."""
    error = (row[count] & _LIMIT) - (row[count] & _ONE)
    for index in range(count):
        a, b = row[index], w[index]
        a_high, a_low = ((a & _LIMIT) - (a & _ONE)) >> 15, a & 0x7FFF
        b_high, b_low = ((b & _LIMIT) - (b & _ONE)) >> 15, b & 0x7FFF
        error -= 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
        if error > _LIMIT or error < 0 - _LIMIT:
            return 0
    if error > _LIMIT >> step[1] or error < 0 - (_LIMIT >> step[1]):
        return 0
    a_high, a_low = (error << step[1]) >> 15, (error << step[1]) & 0x7FFF
    b_high, b_low = step[0] >> 15, step[0] & 0x7FFF
    b = 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
    b_high, b_low = b >> 15, b & 0x7FFF
    for index in range(count):
        a, b = row[index], w[index]
        a_high, a_low = ((a & _LIMIT) - (a & _ONE)) >> 15, a & 0x7FFF
        b = (b & _LIMIT) - (b & _ONE)
        b += 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
        if b > _LIMIT or b < 0 - _LIMIT:
            return 0
        w[index] = b
    return 1


ALGORITHM = PaperTokenLms
