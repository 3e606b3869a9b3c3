import re

import pytest

from hubbub_host.base.errors import InputError
from running import Run, plan_of

NETWORK = {"kind": "line", "nodes": 3}


@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "token-lms"},
        {"name": "token-lms", "step": 0.01, "walk": "learned"},
        {"name": "token-rls", "walk": "learned"},
        {"name": "token-rls", "forgetting": 0.99},
        {"name": "token-iag", "walk": "ring"},
        {"name": "token-iag", "step": 0.01},
        {"name": "diffusion-lms"},
        {"name": "diffusion-lms", "step": 0.01},
    ],
    ids=str,
)
def test_too_many_weights_are_refused_and_the_mend_works(tmp_path, table_of, algorithm):
    def tables(count):
        return {"network": NETWORK, "measurements": {"weights": [1.0] * count, "rows": 70}, "algorithm": algorithm}

    with pytest.raises(InputError, match=r"128 weights need a frame of \d+ bytes") as refusal:
        plan_of(tmp_path, **tables(128))
    most = int(re.search(r"Use (\d+) or fewer", str(refusal.value))[1])
    assert most >= 8
    with pytest.raises(InputError, match="frame"):
        plan_of(tmp_path, **tables(most + 1))
    run = Run(tmp_path, duration_s=6 if "step" in algorithm or most < 25 else 20, **tables(most))
    assert 4 * most < table_of(run, "frames").payload.map(len).max() <= 250
    assert len(run.final.dropna()) == 3


@pytest.mark.parametrize(
    ("algorithm", "words"),
    [
        ({"tokens": 0}, "algorithm.tokens"),
        ({"tokens": 17}, "16"),
        ({"walk": "spiral"}, "ring"),
        ({"walk": "learned", "self_loops": False}, "needs self-loops"),
        ({"node_steps": {"2": 0.1}}, "add step"),
        ({"step": 0.1, "node_steps": {"9": 0.1}}, "node 9 is not in the network"),
        ({"step": 0.1, "node_steps": {"2": -1}}, "node_steps.2"),
        ({"step": 1e-12}, "too small"),
        ({"name": "token-rls", "forgetting": 1.5}, "algorithm.forgetting"),
        ({"name": "token-rls", "step": 0.1}, "no such key"),
        ({"name": "diffusion-lms", "walk": "ring"}, "no such key"),
    ],
    ids=str,
)
def test_wrong_keys(tmp_path, algorithm, words):
    with pytest.raises(InputError, match=words):
        plan_of(tmp_path, network=NETWORK, measurements={"weights": [1.0]}, algorithm=algorithm)
