import subprocess
import sys

import pytest

import driftkeel
from tests.manual import examples


@pytest.mark.slow
def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples("docs/api.md", "python"):
        exec(example, names)
    assert "amount stopped predicting fraud" in capsys.readouterr().out
    for result in names["scores"], names["recurrence"], names["result"]:
        assert len(result.to_frame())
        assert result.plot().axes
        assert "amount" in result._repr_html_()


def test_every_export_exists_and_nothing_else():
    assert [getattr(driftkeel, name).__name__ for name in driftkeel.__all__] == driftkeel.__all__
    with pytest.raises(AttributeError):
        driftkeel.monitr  # noqa: B018


def test_importing_the_package_loads_no_library():
    code = "import sys, driftkeel; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
