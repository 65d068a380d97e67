"""On Windows, the program on PATH runs, and gets its arguments whole or not at all."""

import json
import os
import subprocess
import sys

import pytest
from harness import run

from readroom.client.windows import batch_line
from readroom.core.errors import SetupError

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs cmd.exe")
RECORD = "import json, sys; json.dump(sys.argv[1:], open('argv.json', 'w', encoding='utf-8'))"
AWKWARD = ["a&b", "a|b>c", "^x^", "!OS!", "hi!", 'say "a&b"', "C:\\a b\\", ""]


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """A `tool.cmd` on PATH that records its arguments, and another in the working folder."""
    folder = tmp_path / "on path"
    folder.mkdir()
    (folder / "record.py").write_text(RECORD, "utf-8")
    (folder / "tool.cmd").write_text(f'@"{sys.executable}" "%~dp0record.py" %*\n', "utf-8")
    (tmp_path / "tool.cmd").write_text("@echo x> planted.txt\n", "utf-8")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return folder / "tool.cmd"


def enter(*command):
    launcher = [sys.executable, "-m", "readroom.install.enter", "-", "-"]
    return subprocess.run([*launcher, *command], capture_output=True, encoding="utf-8")


@on_windows
def test_a_program_in_the_working_folder_does_not_replace_the_one_on_path(tool, tmp_path):
    run("ls", "--", "tool", "x")
    assert not (tmp_path / "planted.txt").exists()
    assert (tmp_path / "argv.json").exists()


@on_windows
@pytest.mark.parametrize("start", [lambda *command: run("ls", "--", *command), enter])
def test_a_script_gets_its_arguments_whole_or_is_not_started(tool, tmp_path, start):
    assert "% sign" in start(str(tool), "a%PATH%b").stderr
    assert not (tmp_path / "argv.json").exists()
    start(str(tool), *AWKWARD)
    assert json.loads((tmp_path / "argv.json").read_bytes()) == AWKWARD


@pytest.mark.parametrize("word", ["%KEY%", "%KEY:~0,3%", "%cd%", "%40%KEY%"])
def test_an_argument_that_may_name_a_variable_is_refused(word):
    with pytest.raises(SetupError, match="% sign"):
        batch_line(["npx.cmd", word])


@pytest.mark.parametrize("word", ["100%", "db://u:p%40s%2Fs@host/%E5%9C%A8"])
def test_a_percent_encoded_url_is_passed_on(word):
    assert batch_line(["npx.cmd", word]) == f'npx.cmd "{word}"'
