"""Two replicas behind real nginx, with TLS, configured as docs/guide/deploying.md says."""

import contextlib
import http.client
import re
import shutil
import socket
import ssl
import subprocess
import threading

import pytest
import web_harness
from harness import OLD, PATIENCE, ROOT, Refused, make
from web_harness import WebClient, WebServer

NAME = "mcp.example.com"  # Only in the certificate and the Host header. It is never looked up.
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
STICKY = "hash $binary_remote_addr consistent;"

pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="nginx or openssl is not installed"
)


def documented(replacements):
    page = (ROOT / "docs" / "guide" / "deploying.md").read_text("utf-8")
    (text,) = re.findall(r"```nginx\n(.+?)```", page, re.DOTALL)
    for written, ours in replacements.items():
        assert written in text
        text = text.replace(written, ours)
    return text


@contextlib.contextmanager
def nginx(home, site):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {home}/{kind};" for kind in kinds)
    (home / "nginx.conf").write_text(
        f"daemon off; pid {home}/pid; error_log stderr notice; events {{}}\n"
        f"http {{ log_format used '$upstream_addr;'; access_log {home}/used used;\n"
        f"{temporary}\n{site}}}",
        "utf-8",
    )
    command = [NGINX, "-e", "stderr", "-p", home, "-c", home / "nginx.conf"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        said = []
        drain = threading.Thread(target=process.stderr.read)
        try:
            while not said or "start worker process" not in said[-1]:
                said.append(process.stderr.readline())
                assert said[-1], said
            drain.start()
            yield
        finally:
            process.terminate()
            if drain.is_alive():
                drain.join(PATIENCE)


def certify(home):
    """Write a certificate for NAME, and give a context that trusts only it."""
    request = (
        "openssl req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
        f"-keyout privkey.pem -out fullchain.pem -subj /CN={NAME} -addext subjectAltName=DNS:{NAME}"
    )
    subprocess.run(request.split(), cwd=home, check=True, capture_output=True)
    return ssl.create_default_context(cafile=home / "fullchain.pem")


@pytest.fixture
def deploy(tmp_path, docs, monkeypatch):
    """Gives a client of nginx, and the replicas behind it."""
    trust = certify(tmp_path)

    def connection(port):
        web = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        if port in fronts:
            web.connect()
            web.sock = trust.wrap_socket(web.sock, server_hostname=NAME)
        return web

    def start(era, is_sticky):
        replicas = []
        for number in range(2):
            own_cache = {"READROOM_CACHE_DIR": str(tmp_path / f"cache{number}")}
            options = ("--http", 0, "--allow-host", NAME)
            replicas.append(WebServer("serve", docs, *options, env=own_cache))
            stack.callback(replicas[-1].stop)
        with socket.create_server(("127.0.0.1", 0)) as free:
            fronts.append(free.getsockname()[1])
        replacements = {
            ":8001;": f":{replicas[0].port};",
            ":8002;": f":{replicas[1].port};",
            "listen 443": f"listen 127.0.0.1:{fronts[-1]}",
            f"/etc/ssl/{NAME}": str(tmp_path),
            STICKY: STICKY if is_sticky else "",
        }
        stack.enter_context(nginx(tmp_path, documented(replacements)))
        client = stack.enter_context(contextlib.closing(WebClient(fronts[-1], era)))
        client.headers["host"] = NAME
        client.handshake()
        return client, replicas

    fronts = []
    monkeypatch.setattr(web_harness, "connection", connection)
    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize("is_sticky", [True, False])
def test_a_listing_and_a_paged_read_outlive_a_replica(deploy, docs, tmp_path, era, is_sticky):
    text = "".join(f"{n:05} 行 of a long file\n" for n in range(12_000))
    files = {f"notes/{n:04}.txt": "note" for n in range(3500)} | {"long.txt": text}
    make(docs, files)
    client, replicas = deploy(era, is_sticky)
    listing = [client.request("resources/list")]
    listing.append(client.request("resources/list", cursor=listing[0]["nextCursor"]))
    reading = [client.tool("read_resource", uri="room://docs/long.txt")]
    reading.append(client.tool(reading[0].more[0], **reading[0].more[1]))
    assert "nextCursor" in listing[-1] and reading[-1].more

    used = (tmp_path / "used").read_text("utf-8")
    in_use = [replica for replica in replicas if f":{replica.port};" in used]
    assert len(in_use) == (1 if is_sticky else 2)
    in_use[0].process.kill()
    in_use[0].process.wait()

    while cursor := listing[-1].get("nextCursor"):
        listing.append(client.request("resources/list", cursor=cursor))
    reading += client.pages(reading[-1].more[0], **reading[-1].more[1])
    uris = [row["uri"] for page in listing for row in page["resources"]]
    served = [uri.removeprefix("room://docs/") for uri in uris if uri.startswith("room://docs/")]
    assert sorted(served) == sorted(files)
    assert "".join(page.content for page in reading) == text


def test_the_documented_stickiness_delivers_changes(deploy, docs, era):
    make(docs, {"a.txt": "before", "b.txt": "b"})
    client, _ = deploy(era, is_sticky=True)
    client.subscribe("room://docs/a.txt", "room://docs/b.txt")
    make(docs, {"a.txt": "after, and longer"})
    assert client.notice("notifications/resources/updated")["uri"] == "room://docs/a.txt"


def test_without_stickiness_an_older_subscription_is_refused_with_the_reason(deploy, docs):
    make(docs, {"a.txt": "a", "b.txt": "b"})
    client, _ = deploy(OLD, is_sticky=False)
    with pytest.raises(Refused, match="sticky sessions"):
        client.subscribe("room://docs/a.txt", "room://docs/b.txt")
