import asyncio
import http.server
import json
import os
import socket
import sys
import threading
import time

import jwt
import mcp
import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import NEW, OLD, PATIENCE, Refused, make, run
from web_harness import TOKEN, WebClient, WebServer

from readroom.core import limits

UPDATED = "notifications/resources/updated"
AUDIENCE = "https://mcp.example.com/mcp"


@pytest.fixture
def web():
    servers = []

    def start(verb, *arguments, **how):
        servers.append(WebServer(verb, "--http", "0", *arguments, **how))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            server.stop()


@pytest.fixture
def join():
    clients = []

    def start(server, version, **how):
        clients.append(WebClient(server.port, version, **how))
        clients[-1].handshake_result = clients[-1].handshake()
        return clients[-1]

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def issuer():
    """An OAuth issuer on loopback. Calling it makes a token."""
    key = ec.generate_private_key(ec.SECP256R1())
    public = {**jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True), "kid": "k"}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            pages = {
                "/tenant/.well-known/openid-configuration": {
                    "issuer": url,
                    "jwks_uri": url + "/keys",
                },
                "/tenant/keys": {"keys": [public]},
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(pages.get(self.path, "<html>A front page")).encode())

        def log_message(self, *_):
            pass

    def token(signed_with=key, algorithm="ES256", **changed):
        claims = {
            "iss": url,
            "aud": AUDIENCE,
            "sub": "a",
            "scope": "read",
            "exp": time.time() + 600,
        }
        claims = {name: value for name, value in (claims | changed).items() if value is not None}
        signer = None if algorithm == "none" else jwt.Key.load(signed_with, algorithm)
        return jwt.encode(claims, signer, algorithm, {"kid": "k"})

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/tenant"
        token.options = ["--issuer", url, "--audience", AUDIENCE, "--scope", "read"]
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield token
        server.shutdown()


def test_content_is_listed_and_read_over_http(web, join, docs, era):
    text = "東京の天気\n" * 5000
    server = web("serve", make(docs, {"a.md": text, "b.md": "b"}))
    first = join(server, era)
    assert [row["name"] for row in first.resources()] == ["index", "a.md", "b.md"]
    assert first.read("room://docs/a.md")["text"] == text
    assert first.joined("read_resource", uri="room://docs/a.md") == text
    with pytest.raises(Refused) as refused:
        first.read("room://docs/none")
    assert refused.value.code == (-32602 if era == NEW else -32002)


def test_each_client_gets_only_its_own_updates_until_a_clean_stop(web, join, docs, era):
    server = web("serve", make(docs, {"a.md": "a", "b.md": "b"}))
    first, second = join(server, era), join(server, era)
    listen = first.subscribe("room://docs/a.md")
    second.subscribe("room://docs/b.md")
    for client, name in ((first, "a.md"), (second, "b.md"), (first, "a.md")):
        make(docs, {name: os.urandom(9).hex()})
        assert client.notice(UPDATED)["uri"] == f"room://docs/{name}"

    if os.name != "nt":
        assert server.stop() == 0
        assert "Traceback" not in "".join(server.stderr_lines)
        assert listen is None or first.reply(listen)["result"]["resultType"] == "complete"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_official_client_connects(web, docs, mode):
    server = web("serve", make(docs, {"日本.md": "東京"}), "--no-auth")

    async def use():
        async with mcp.Client(f"http://127.0.0.1:{server.port}/mcp", mode=mode) as client:
            assert client.protocol_version == (OLD if mode == "legacy" else NEW)
            assert (await client.read_resource("room://docs/日本.md")).contents[0].text == "東京"

    asyncio.run(use())


def test_host_origin_and_size_are_checked(web, docs):
    server = web("serve", docs, "--allow-host", "mcp.example.com")
    for how, status in [
        ({"host": "other.example.com"}, 421),
        ({"origin": "https://other.example.com"}, 403),
        ({"origin": "null"}, 403),
        ({"content-length": str(limits.HTTP_BODY_BYTES + 1)}, 413),
        ({"host": "mcp.example.com", "origin": "https://mcp.example.com"}, 400),
        ({"path": "/health", "method": "GET", "token": None, "host": "replica-1"}, 200),
    ]:
        assert server.fetch(**how).status == status, how


def test_a_refused_token_is_never_logged(web, docs):
    server = web("serve", docs)
    for how, status in [
        ({"token": None}, 401),
        ({"token": "wrong-secret"}, 401),
        ({"token": None, "path": f"/mcp?token={TOKEN}"}, 401),
        ({"path": f"/{TOKEN}"}, 404),
    ]:
        assert server.fetch(**how).status == status, how
    server.stop()
    log = "".join(server.stderr_lines)
    assert log.count("POST /mcp 401") == 3
    assert TOKEN not in log
    assert "wrong-secret" not in log


def test_without_a_token_one_is_made_and_printed(web, join, docs):
    server = web("serve", docs, env={"READROOM_TOKEN": ""})
    assert server.fetch(token=None).status == 401
    assert join(server, NEW, token=server.stderr_lines[0].split("run: ")[1].split()[0]).resources()


def test_unsafe_or_unusable_options_are_refused(docs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, said in [
            (["--http", "0.0.0.0:0", "--no-auth"], "only for loopback"),
            (["--http", "0", "--no-auth", "--allow-host", "a.example"], "only for loopback"),
            (["--http", "0", "--issuer", "https://a.example"], "--audience"),
            (["--http", "0", "--issuer", "http://a.example", "--audience", AUDIENCE], "https://"),
            (["--http", "eighty"], "[HOST:]PORT"),
            (["--no-auth"], "needs --http"),
            (["--http", taken.getsockname()[1]], "Choose another port"),
        ]:
            done = run("serve", docs, *options)
            assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_client_without_a_token_is_pointed_to_the_issuer(web, docs, issuer):
    server = web("serve", docs, *issuer.options, env={"READROOM_TOKEN": ""})
    path = "/.well-known/oauth-protected-resource/mcp"
    challenge = server.fetch(token=None).getheader("www-authenticate")
    assert f'resource_metadata="https://mcp.example.com{path}"' in challenge
    metadata = json.loads(server.fetch(path, "GET", token=None).text)
    assert (metadata["resource"], metadata["authorization_servers"]) == (
        AUDIENCE,
        [issuer.options[1]],
    )


def test_only_a_valid_jwt_from_the_issuer_is_accepted(web, join, docs, issuer):
    server = web("serve", docs, *issuer.options, env={"READROOM_TOKEN": ""})
    assert join(server, NEW, token=issuer()).resources()
    for bad in [
        issuer(aud="https://other.example.com"),
        issuer(iss="https://other.example.com"),
        issuer(exp=1),
        issuer(exp=None),
        issuer(signed_with=ec.generate_private_key(ec.SECP256R1())),
        issuer(signed_with="k" * 32, algorithm="HS256"),
        issuer(signed_with=None, algorithm="none"),
        "not.a.jwt",
    ]:
        assert server.fetch(token=bad).status == 401
    assert server.fetch(token=issuer(scope="other")).status == 403


def pid_of(client):
    return json.loads(client.tool("act").text)["pid"]


def test_a_start_that_fails_does_not_count_against_max_servers(web, join, scripted, tmp_path):
    python, *script = map(str, scripted())
    flaky = f"import runpy, sys; open({str(tmp_path / 'up')!r}).close(); del sys.argv[0];"
    flaky += "runpy.run_path(sys.argv[0])"
    server = web("bridge", "--max-servers", "1", "--", python, "-c", flaky, *script)
    for _ in range(2):
        with pytest.raises(Refused, match="exited with status 1"):
            join(server, OLD)
    make(tmp_path, {"up": ""})
    assert join(server, OLD).handshake_result["serverInfo"]["name"] == "scripted"


def test_a_bridge_runs_a_server_for_each_session_and_each_principal(web, join, scripted, issuer):
    script = scripted(era="both")
    server = web("bridge", *issuer.options, "--max-servers", "4", "--", *script)
    first, second = join(server, OLD, capabilities={"sampling": {}}), join(server, OLD)
    ann, ann_again, bob = (join(server, NEW, token=issuer(sub=name)) for name in "aab")
    pids = list(map(pid_of, (first, second, ann, ann_again, bob)))
    assert (len(set(pids)), pids[2]) == (4, pids[3])
    with pytest.raises(Refused, match="--max-servers"):
        join(server, NEW, token=issuer(sub="c"))

    child = psutil.Process(pids[0])
    first.end_session()
    child.wait(PATIENCE)
    if os.name != "nt":
        assert server.stop() == 0
        assert not any(map(psutil.pid_exists, pids))


def test_a_cursor_works_only_for_the_principal_that_got_it(web, join, scripted, issuer):
    script = scripted(era="both", contents={"a://1": [{"uri": "a://1", "text": "line\n" * 9000}]})
    server = web("bridge", *issuer.options, "--", *script)
    ann, ann_again, bob = (join(server, NEW, token=issuer(sub=name)) for name in "aab")
    tool, arguments = ann.tool("read_resource", uri="a://1").more
    assert bob.tool(tool, **arguments).is_error
    assert not ann_again.tool(tool, **arguments).is_error


def test_a_servers_request_reaches_only_its_own_session(web, join, scripted):
    server = web("bridge", "--", *scripted(era="both"))
    first, second = join(server, OLD, capabilities={"sampling": {}}), join(server, OLD)
    second_pid = pid_of(second)
    sends = [
        {"method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}},
        {"id": "q", "method": "sampling/createMessage", "params": {}},
    ]
    how = {"name": "act", "arguments": {"send": sends, "replies": 1}, "_meta": {"progressToken": 1}}
    call = first.send("tools/call", **how)
    assert first.notice("notifications/progress")["progress"] == 1
    asked = first.wait_for(lambda message: message.get("method") == "sampling/createMessage")
    first.write({"jsonrpc": "2.0", "id": asked["id"], "result": {"answer": 42}})
    assert "42" in first.reply(call)["result"]["content"][0]["text"]
    assert (pid_of(second), second.unread) == (second_pid, [])


def test_an_idle_server_is_ended_and_started_again(web, join, scripted, issuer):
    server = web("bridge", *issuer.options, "--idle", "1", "--", *scripted())
    client = join(server, NEW, token=issuer())
    pid = pid_of(client)
    psutil.Process(pid).wait(PATIENCE)
    assert pid_of(client) != pid


def test_a_client_that_stalls_is_dropped(web, docs):
    impatient = (
        "from readroom.core import limits; limits.STALL_SECONDS = 0.2; import readroom.__main__"
    )
    server = web("serve", docs, "--no-auth", command=[sys.executable, "-c", impatient])
    head = b"POST /mcp HTTP/1.1\r\nhost: localhost\r\n"
    for begun in (b"", head, head + b"content-length: 99\r\n\r\n{"):
        with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as stalled:
            stalled.sendall(begun)
            assert stalled.recv(99) == b""


def test_requests_that_are_never_answered_hold_up_no_other(web, join, scripted, issuer):
    server = web("bridge", *issuer.options, "--", *scripted(era="both", ignores=["x/never"]))
    client = join(server, NEW, token=issuer())
    for _ in range(40):
        client.send("x/never")
    assert pid_of(client)
