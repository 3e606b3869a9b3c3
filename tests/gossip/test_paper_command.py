import pandas as pd
import pytest

from commands import hubbub


def test_a_quick_reproduction_writes_every_file_and_is_never_overwritten(tmp_path, capsys):
    status, output, _ = hubbub(capsys, "paper", "gossip", "--quick", "--workers", 1, "--out", tmp_path)
    assert status == 0
    assert "5 figures" in output
    for number in range(1, 6):
        assert (tmp_path / f"gossip-fig{number}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"gossip-fig{number}.pdf").read_bytes().startswith(b"%PDF")
        assert pd.read_csv(tmp_path / f"gossip-fig{number}.csv").step.iloc[-1] == 2000
    first = pd.read_csv(tmp_path / "gossip-fig1.csv")
    assert first.iterate.to_numpy() == pytest.approx(first.theory, rel=0.25)
    assert set(pd.read_csv(tmp_path / "claims.csv").verdict) == {"not judged"}
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, message = hubbub(capsys, "paper", "gossip", "--quick", "--out", tmp_path)
    assert status == 2
    assert "already holds earlier results" in message
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
