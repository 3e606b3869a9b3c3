import pytest

from board_heap import room
from hubbub_host.base.errors import HubbubError
from hubbub_host.fleets import preflight


def test_boards_refuse_a_period_that_is_shorter_than_a_call():
    plan, _ = room({"name": "token-rls", "period_ms": 5}, 0.1, 8)
    preflight.check(plan, "sim")
    for platform in ("virtual", "boards", "field"):
        with pytest.raises(HubbubError, match=r"period_ms to ([6-9]|1\d) or more"):
            preflight.check(plan, platform)
