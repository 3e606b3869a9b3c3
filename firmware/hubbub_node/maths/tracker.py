"""LMS on rows in a group's basis, which is LMS-Newton, with steps that it chooses itself.

    e = d - z q        q <- q + mu z e / (1 + mu |z|^2)        mu <- mu (1 + c e (z psi) / level^2)

On such rows a step mu remembers about 1 / mu of them, as RLS does with the forgetting factor 1 - mu. psi is how q has
moved within that memory. Errors that go on along it show a filter that lags, and errors against it one that follows
noise. This is the gradient rule of Benveniste, Metivier and Priouret, "Adaptive Algorithms and Stochastic
Approximations", 1990, with each node's own view of psi, so that psi need not travel.

That rule alone lowers a step slowly. So for some memories after the start or a jump, mu also loses mu^2 / 2 a row, and
the gradient counts double. Where the weights stand still, mu then falls nearly as 1 / rows, as that of RLS does.

The intercept has a step of its own, since a sensor's offset often drifts much faster than its gain. It is 1 to 16
times the others' step. Further apart, the larger would do the work of the smaller and hide its gradient.
"""

from hubbub_node.compat import const, micropython, ptr32, words
from hubbub_node.maths.fixed import clamp, divide, mul
from hubbub_node.maths.lms import residual

_ONE = const(1 << 29)
_LIMIT = const((1 << 29) - 1)
_STEP_MIN_Q27 = const(1 << 10)
_STEP_FIRST_Q27 = const(1 << 25)
_ERROR_MAX = const(1 << 24)
_LEVEL_ROWS = const(16)
_SURPRISED = const(6)  # A large error counts 2 toward it, and any other takes 1 away.
SURPRISE_MASK = const(7)
_SETTLED_Q20 = const(12 << 20)  # In memories.


class Tracker:
    """A filter's *state* is q, the intercept's step and the others' step, both as fractions of 2**27.

    The lowest bits of the first step count the recent errors that were large.
    """

    def __init__(self, count: int, intercept: bool) -> None:
        self._count = count
        self._first = int(intercept)  # Of the weights that share the second step.
        self._slow = words(count)  # q - psi.
        self._steps = words(2)  # As they were when this node last saw them.
        self._share_q29 = 0  # What normalising leaves of a step, on average.
        self._doubts = 0  # Very large errors of the copy that `follow` moves.
        self._ages = words(2)  # Of each step, the memories that have passed since the start or a jump.
        self._level = self._rows = 0  # 16 times the mean size of this node's errors.

    def restart(self, q: ptr32) -> None:
        """In a new basis."""
        self._level = self._rows = 0
        for index in range(self._count):
            self._slow[index] = q[index]

    def age(self, state: ptr32, rows: int) -> int:
        """Let psi forget, now that the filter has taken about so many rows. It also shrinks as its step does.

        Return those rows as a share of the filter's shorter memory, in 1024ths.
        """
        count, slow, steps, ages = self._count, self._slow, self._steps, self._ages
        for group in range(2):
            if state[count + group] < _STEP_MIN_Q27:
                state[count + group] = _STEP_FIRST_Q27
        most = self._doubts = 0
        whole = (1 << 15) + (state[count] >> 12) * self._first + (state[count + 1] >> 12) * (count - self._first)
        self._share_q29 = divide(1 << 15, whole)
        for group in range(2):
            step = state[count + group]
            passed_q20 = min(mul(step, self._share_q29) >> 7, (1 << 27) // max(rows, 1)) * rows
            kept = mul(divide(1 << 19, (1 << 19) + passed_q20), divide(step, max(steps[group], 1)))
            has_jumped = step >> 4 > steps[group]
            ages[group] = 0 if has_jumped else min(ages[group] + min(passed_q20, min(rows, 32) << 15), _SETTLED_Q20)
            steps[group] = step
            for index in range(self._first if group else 0, count if group else self._first):
                slow[index] = clamp(state[index] - mul(kept, clamp(state[index] - slow[index])))
                most = max(most, passed_q20 >> 10)
        return most

    def learn(self, state: ptr32, row: ptr32, weight: int) -> None:
        """Choose the steps anew, and take the row. `weight` is the number of filters whose steps are averaged."""
        count, slow, level = self._count, self._slow, self._level
        error = clamp(residual(state, row, count), _ERROR_MAX)
        is_trusted = True
        if self._rows > 2:
            along = mul(row[0], clamp(state[0] - slow[0])) if self._first else 0
            surprise = state[count] & SURPRISE_MASK
            is_large = abs(error) > (level >> 2) + 2
            surprise = min(surprise + 2, SURPRISE_MASK) if is_large else max(surprise - 1, 0)
            is_trusted = surprise >= _SURPRISED or self._rows < _LEVEL_ROWS
            for group in range(2):
                if group:
                    along = clamp(residual(slow, row, count), _ERROR_MAX) - error - clamp(along, _ERROR_MAX)
                change = mul(divide(error, level), divide(along, level)) // (count - self._first + 1 if group else 2)
                step, is_settling = state[count + group], self._ages[group] < _SETTLED_Q20
                change_q22 = clamp(clamp(change, 1 << 20) * (weight + is_settling), 1 << 20)
                if is_settling:
                    change_q22 -= mul(step, self._share_q29) >> 6
                step += mul(step, change_q22 << 7)
                if is_large and surprise >= _SURPRISED and step < _STEP_FIRST_Q27:  # The weights have jumped.
                    step <<= 2
                    if abs(error) > level >> 1:
                        step, self._ages[group] = max(step, _STEP_FIRST_Q27), 0
                state[count + group] = max(min(step, _LIMIT - 4), _STEP_MIN_Q27 + SURPRISE_MASK)
            state[count + 1] = max(state[count + 1], state[count] * self._first >> 4)
            step = max(state[count] + 4, state[count + 1] * (count > 1))
            state[count] = step & -1 - SURPRISE_MASK | surprise
        self._watch(abs(error))
        self._move(state, row, state[count], state[count + 1], is_trusted)

    def follow(self, q: ptr32, row: ptr32) -> None:
        """Take the row into a copy of the weights, with the steps that were last seen, or large ones after a jump."""
        self._doubts += abs(residual(q, row, self._count)) > self._level >> 1 > 0
        least = _STEP_FIRST_Q27 << 2 if self._doubts > 1 else 0
        self._move(q, row, max(self._steps[0], least), max(self._steps[1], least), least > 0)

    def _move(self, q: ptr32, row: ptr32, first_q27: int, other_q27: int, is_trusted: bool) -> None:
        """A lone error counts as at most 8 usual ones, or one wild value would long spoil the weights."""
        count, first = self._count, self._first
        error, shift = (
            clamp(residual(q, row, count), _ERROR_MAX if is_trusted else min(self._level >> 1, _ERROR_MAX)),
            0,
        )
        while abs(error) >> 13 + shift:
            shift += 1
        error <<= 16 - shift
        # z^2 is a fraction of 2**15 here.
        power = min(mul(row[0], row[0]), _ONE >> 1) * first
        others = min(abs(row[count] - residual(row, row, count)), _ONE >> 1) - power
        share_q29 = divide(1 << 13, (1 << 13) + mul(first_q27, power) + mul(other_q27, max(others, 0)))
        _add_multiple(q, row, 0, first, mul(error, mul(first_q27, share_q29)), shift)
        _add_multiple(q, row, first, count, mul(error, mul(other_q27, share_q29)), shift)

    def _watch(self, size: int) -> None:
        level = self._level
        if self._rows < _LEVEL_ROWS:
            self._rows += 1
        if self._rows > 3:
            size = min(size, (level >> 2) + 1)  # One wild row says little.
        if size < level >> 8:  # The errors of the start, or of a jump, are over.
            level -= level >> 2
        self._level = max(level + ((size << 4) - level) // self._rows, 32)


@micropython.viper
def _add_multiple(q: ptr32, row: ptr32, first: int, end: int, gain: int, shift: int) -> object:
    """q += row * gain / ONE * 2**shift, within half the range."""
    b_high, b_low = gain >> 15, gain & 0x7FFF
    most = _ONE >> 1
    for index in range(first, end):
        a = row[index]
        a_high, a_low = ((a & _LIMIT) - (a & _ONE)) >> 15, a & 0x7FFF
        a = 2 * a_high * b_high + ((a_high * b_low + a_low * b_high + (a_low * b_low >> 15) + 0x2000) >> 14)
        a = most if a > most >> shift else 0 - most if a < 0 - (most >> shift) else a << shift
        a += (q[index] & _LIMIT) - (q[index] & _ONE)
        q[index] = most if a > most else 0 - most if a < 0 - most else a
    return None
