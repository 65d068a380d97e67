"""A connection string given as a source is explained, and no value of it is printed."""

import pytest
from harness import run

from readroom import Room
from readroom.cli.target import Target
from readroom.core.errors import SetupError

STRINGS = [
    "Server=zq7;Password=zq7",
    "Password=zq7;Server=zq7",
    "Pwd=zq7",
    "db=Data Source=tcp:zq7,1433;User ID=zq7;PWD={zq7}",
    "host=zq7 password=zq7",
    "host = zq7 password = 'zq7'",
    "jdbc:sqlserver://zq7;password=zq7",
    "jdbc:oracle:thin:ann/zq7@//db:1521/app",
    "jdbc:h2:mem:app;PASSWORD=zq7",
    "ann:zq7@tcp(db:3306)/app",
    "ann/zq7@db",
    "db:5432:app:ann:zq7",
    "mongodb+srv://ann:zq7@db/app",
    "my-db://ann:zq7@db/app",
    " postgresql://ann:zq7@db/app",
    "mysql://db/app;password=zq7",
    "sqlite:///app.db;Password=zq7",
    '{"user": "ann", "pass": "zq7"}',
]


@pytest.mark.parametrize("text", STRINGS)
def test_the_error_says_what_to_give_and_holds_no_value(text):
    for start in (Target([text]).sources, lambda: Room("a").mount(text)):
        with pytest.raises(SetupError, match=r"(postgresql|mysql)://") as refused:
            start()
        assert "zq7" not in str(refused.value)


@pytest.mark.parametrize(
    "words",
    [
        ["serve", "host=zq7", "password=zq7"],
        ["check", STRINGS[0]],
        [STRINGS[0]],
        ["clients", STRINGS[0]],
        ["ls", "--config", STRINGS[4]],
        ["ls", "--timeout", STRINGS[7]],
        ["clients", "a", "b", STRINGS[5]],
    ],
)
def test_no_command_prints_a_value(words):
    done = run(*words)
    assert done.returncode in (1, 2)
    assert "zq7" not in done.stdout + done.stderr


@pytest.mark.parametrize("path", ["data/year=2024", "modules/@scope/a", "server=./absent"])
def test_a_mistyped_path_is_still_named(path):
    with pytest.raises(SetupError, match="Check the path"):
        Target([path]).sources()
