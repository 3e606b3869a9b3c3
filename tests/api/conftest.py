from textwrap import dedent, indent

import pytest

IMPORT = "from hubbub_node.user import Algorithm, LinkedAlgorithm, Parameter, TokenAlgorithm\n"


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Writes mine.py, whose class starts on line 2 and has this body, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(body, base="Algorithm", before="", name="mine.py"):
        text = f"{IMPORT}{before}class Mine({base}):\n{indent(dedent(body).strip(), '    ')}\n"
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return write
