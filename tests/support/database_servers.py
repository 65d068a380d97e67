"""Real PostgreSQL and MariaDB servers, on loopback, each in a temporary folder of its own."""

import contextlib
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "hunter@2/very secret"
# Neither server runs as root.
_AS_USER = {"user": "nobody", "extra_groups": []} if os.name == "posix" and not os.geteuid() else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self):
        found = shutil.which(self.program) or max(glob.glob(self.probe), default=None)
        if not found or os.name != "posix":
            pytest.skip(f"{self.program} is not installed (Debian's package: {self.package})")
        self.binary, self.port, self.process = Path(found).resolve(), free_port(), None
        self.folder = Path(tempfile.mkdtemp(prefix="readroom-db-"))
        if _AS_USER:
            shutil.chown(self.folder, "nobody")

    def url(self, database, password=PASSWORD):
        return f"{self.scheme}://owner:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, **_AS_USER)
        assert not done.returncode, done.stdout + done.stderr

    def start(self):
        self.process = subprocess.Popen(
            self.command(),
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **_AS_USER,
        )
        said = b""
        while self.ready not in said:
            line = self.process.stdout.readline()
            assert line, said
            said += line

    def stop(self):
        if process := self.process:
            self.process = None
            process.send_signal(self.stop_signal)
            try:
                process.communicate(timeout=30)
            finally:
                process.kill()

    def execute(self, database, *statements):
        with contextlib.closing(self.connect(database)) as connection:
            for statement in statements:
                connection.cursor().execute(statement)


class Postgres(Server):
    scheme, program, package = "postgresql", "postgres", "postgresql"
    probe, ready = "/usr/lib/postgresql/*/bin/postgres", b"ready to accept connections"
    stop_signal, first = signal.SIGINT, "postgres"

    def create(self):
        (self.folder / "password").write_text(PASSWORD, "utf-8")
        options = "-D data -U owner -A scram-sha-256 --pwfile=password -E UTF8 --no-locale -N"
        self.run(self.binary.with_name("initdb"), *options.split())

    def command(self):
        return [self.binary, *f"-D data -h 127.0.0.1 -p {self.port} -F -k".split(), ""]

    def connect(self, database):
        import psycopg

        return psycopg.connect(self.url(database), autocommit=True)


class MariaDB(Server):
    scheme, program, package = "mariadb", "mariadbd", "mariadb-server"
    probe, ready = "/usr/sbin/mariadbd", b"ready for connections"
    stop_signal, first = signal.SIGTERM, "mysql"

    def options(self):
        return ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=4M"]

    def create(self):
        grant = f"GRANT ALL ON *.* TO owner@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        (self.folder / "init.sql").write_text(grant, "utf-8")
        self.run("mariadb-install-db", *self.options(), "--skip-test-db")

    def command(self):
        return [
            *(self.binary, *self.options(), "--bind-address=127.0.0.1", f"--port={self.port}"),
            *(f"--socket={self.folder}/socket", f"--init-file={self.folder}/init.sql"),
            *("--skip-name-resolve", "--character-set-server=utf8mb4"),
        ]

    def connect(self, database):
        import pymysql

        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user="owner",
            password=PASSWORD,
            database=database,
            autocommit=True,
            sql_mode="ANSI_QUOTES",
        )


@contextlib.contextmanager
def running(kind):
    server = kind()
    try:
        server.create()
        server.start()
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.folder)
