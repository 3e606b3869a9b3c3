"""Token LMS's default: one gradient step a visit on all the node's rows, with the step that cannot diverge."""

from hubbub_node.compat import TYPE_CHECKING, const, micropython, ptr32, words
from hubbub_node.fixed import ONE, clamp, divide, halved, mul
from hubbub_node.moments import Moments
from hubbub_node.tokens import TokenAlgorithm

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values

_SHARE_MAX = const(1 << 26)
_TOTAL_MAX = const(1 << 27)  # With _SHARE_MAX, this keeps each sum within LIMIT.
_WEIGHT_MIN = const(1 << 10)  # So that w passes through nodes that have no rows.
_SHIFT_MAX = const(56)


class TokenLms(TokenAlgorithm):
    """w is the weighted mean of each node's latest gradient step, w_k - (R_k w_k - p_k) / L_k, with weights L_k.

    This is incremental majorisation (MISO). Its fixed point is the least-squares fit of all rows, however the rows
    are shared and whatever the order of visits. The cargo is the sum of the steps, the sum of the weights, and
    the power of two that both have been divided by. A holder swaps its old share of the sums for a new one.
    """

    def __init__(self, node: "Node", settings: "Config") -> None:
        count: int = settings["weights"]
        super().__init__(node, settings, count + 2)
        self._moments = Moments(count)
        self._share = words(count + 2)  # Laid out as the cargo.
        self._gradient = words(count)
        self._inherited = 0

    def on_sample(self, sample: "Values") -> None:
        self._moments.add(sample)

    def on_new_token(self, issuer: bool) -> None:
        count, cargo, share = len(self.w), self.cargo, self._share
        for index in range(count + 2):
            share[index] = 0
        self._inherited = 0
        if issuer:
            # The old sums hold shares of nodes that may be gone. The issuer stands in for them all, and fades.
            share[count] = cargo[count] = self._inherited = max(_WEIGHT_MIN, min(cargo[count], _SHARE_MAX))
            share[count + 1] = cargo[count + 1]
            for index in range(count):
                share[index] = cargo[index] = mul(self.w[index], cargo[count])

    def update(self) -> bool:
        count, cargo, share, moments = len(self.w), self.cargo, self._share, self._moments
        self._rescale()
        if not self._set_w():
            self.node.saturated()
        weight = max(_gradient(moments.matrix, self.w, self._gradient, count), self._inherited, _WEIGHT_MIN)
        self._inherited = self._inherited * 3 >> 2
        for index in range(count + 1):
            fresh = weight if index == count else mul(self.w[index], weight) - self._gradient[index]
            cargo[index] = clamp(cargo[index] - share[index] + fresh)
            share[index] = fresh
        self.spoiled = not self._set_w()  # Too few rows can put the fit out of range for a while.
        return moments.has_rows

    def _rescale(self) -> None:
        """Bring the cargo, our moments and our old share to one scale at which nothing can overflow."""
        count, cargo, share, moments = len(self.w), self.cargo, self._share, self._moments
        shift = old_shift = min(max(cargo[count + 1], 0), _SHIFT_MAX)
        for index in range(count + 1):
            while halved(abs(cargo[index]), shift - old_shift) > _TOTAL_MAX:
                shift += 1
        moments.narrow(min(shift, _SHIFT_MAX))
        while moments.largest > _SHARE_MAX // count:
            moments.narrow(moments.shift + 1)
        shift = moments.shift
        if shift != old_shift or shift != share[count + 1]:
            for index in range(count + 1):
                cargo[index] = halved(cargo[index], shift - old_shift)
                share[index] = halved(share[index], shift - share[count + 1])
            self._inherited = halved(self._inherited, shift - share[count + 1])
        cargo[count + 1] = share[count + 1] = shift

    def _set_w(self) -> bool:
        """w = steps / weights, and whether that was in range."""
        count, cargo = len(self.w), self.cargo
        total, doublings = max(cargo[count], 1), 0
        while total < ONE >> 1:
            total, doublings = total << 1, doublings + 1
        half_inverse = divide(ONE >> 1, total)
        bound = (total >> doublings) - 1
        in_range = True
        for index in range(count):
            in_range = in_range and -bound <= cargo[index] <= bound
            self.w[index] = clamp(2 * mul(clamp(cargo[index], bound) << doublings, half_inverse))
        return in_range


_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)


@micropython.viper
def _gradient(matrix: ptr32, w: ptr32, gradient: ptr32, count: int) -> int:
    """Set gradient = R w - p, and return a weight L of at least 5/8 of R's largest eigenvalue, as stability needs."""
    trace = 0
    widest_row = 0
    at = 0
    for i in range(count):
        total = 0
        width = 0
        for j in range(count):
            a, b = (matrix[at] & _LIMIT) - (matrix[at] & _ONE), w[j]
            a_high, a_low = a >> 15, a & 0x7FFF
            b_high, b_low = ((b & _LIMIT) - (b & _ONE)) >> 15, b & 0x7FFF
            total += 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
            width += a if a > 0 else 0 - a
            if i == j:
                trace += a
            at += 1
        gradient[i] = total - ((matrix[at] & _LIMIT) - (matrix[at] & _ONE))
        at += 1
        if width > widest_row:
            widest_row = width
    bound = ((trace if trace < widest_row else widest_row) * 5) >> 3
    mean = trace // count  # The best weight where the node's rows look like everyone's.
    return bound if bound > mean else mean


ALGORITHM = TokenLms
