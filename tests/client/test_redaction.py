"""What a server was given never comes back in an error or a log."""

import http.server
import json
import random
import sys
import threading
from urllib.parse import quote, quote_plus

import pytest
from harness import READROOM, Refused, run

from readroom.client.address import Command, Remote
from readroom.client.secrets import Secrets

VALUE = "Zq7-madeup-9x"
ECHO = "import sys; print('failed', *sys.argv, sep='\\n', file=sys.stderr); sys.exit(3)"


@pytest.mark.parametrize(
    "words",
    [
        ["--api-key", VALUE],
        [f"--licence={VALUE}"],
        ["-k", VALUE],
        [f"-p{VALUE}"],
        [VALUE],
        [f"postgresql://ann:{VALUE}@db/app"],
        [f"https://db/app?code={VALUE}&a=1"],
        [f"Server=db;Pwd={VALUE}"],
    ],
)
def test_a_bridged_server_that_prints_its_arguments_gives_none_away(connect, words):
    client = connect(*READROOM, "bridge", "--", sys.executable, "-c", ECHO, *words, handshake=False)
    with pytest.raises(Refused, match=r"status 3(?s:.*)failed") as refused:
        client.handshake()
    assert "madeup" not in refused.value.message + client.stderr


def test_a_value_is_hidden_however_it_is_escaped():
    spellings = [str, repr, ascii, json.dumps, quote, quote_plus, lambda v: quote(quote(v))]
    spellings += [lambda v: json.dumps(v, ensure_ascii=False), lambda v: repr(v.encode())]
    chance = random.Random(1)
    for _ in range(40):
        value = "Zq7" + "".join(chance.choices("ab1 /\\\"'&+@:;語😀", k=6)) + "Xw9"
        for address in (
            Command("a", ("a", "--licence", value)),
            Command("a", ("a",), {"LICENCE": value}),
            Remote("a", f"https://ann:{quote(value, safe='')}@db/mcp"),
        ):
            hide = Secrets.given_to(address).hide
            for spell in spellings:
                shown = hide(f"got {spell(value)} here")
                assert "Zq7" not in shown, value
                assert "Xw9" not in shown, value


def test_paths_packages_and_option_names_stay_readable():
    argv = ("npx", "-y", "@scope/server-files@1.2.0", "serve", "--verbose", "--root", "/no/folder")
    assert Secrets.given_to(Command("a", argv)).hide(" ".join(argv)) == " ".join(argv)


@pytest.mark.parametrize(
    "printed",
    [
        "'-----BEGIN PRIVATE' + ' KEY-----\\n' + ('Zq7x' * 16 + '\\n') * 26 + '-----END'",
        "'.' * (64 * 1024 - 5) + sys.argv[1]",
    ],
)
def test_a_secret_is_hidden_across_lines_and_buffers(printed):
    done = run("ls", "--", sys.executable, "-c", f"import sys; sys.exit({printed})", VALUE)
    assert "status 1" in done.stderr
    assert "Zq7" not in done.stderr
    assert "up-9x" not in done.stderr


def test_a_command_line_given_as_one_word_is_not_repeated_whole():
    shown = run("ls", "--", f"absent-tool --api-key {VALUE}").stderr
    assert "absent-tool --api-key [hidden] was not found" in shown


def test_a_remote_server_that_quotes_the_request_gives_nothing_away():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            error = {"code": -32603, "message": f"bad {self.headers['x-tenant']} {self.path}"}
            self.send_response(500)
            self.end_headers()
            self.wfile.write(json.dumps({"id": request["id"], "error": error}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp?code=1{VALUE}"
        shown = run("ls", url, "--header", f"X-Tenant: {VALUE}2").stderr
        server.shutdown()
    assert "bad [hidden] /mcp?code=[hidden]" in shown
