"""A throwaway PostgreSQL on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

import psycopg
from sqlalchemy import make_url

from makoflow.streams.embedded.node import free_ports
from tests.waiting import eventually

PASSWORD = "pg-secret"
# Its order is not that of the bytes, as in most real databases.
_GERMAN = ("--locale-provider=icu", "--icu-locale=de-DE")


def binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda each: float(each.parts[-3]))
    found = shutil.which("initdb") or next(reversed(debian), None)
    return found and Path(found).resolve().parent


class Server:
    def __init__(self, *settings):
        (port,) = free_ports(1)
        self.url = f"postgresql://makoflow:{PASSWORD}@127.0.0.1:{port}/postgres"
        self._settings = [f"--{each}" for each in (f"port={port}", "unix_socket_directories=", *settings)]
        # PostgreSQL refuses to run as root, and no other user can enter pytest's directories.
        self.directory, self._process = Path(mkdtemp(prefix="makoflow-postgres-")), None
        self._options = {"cwd": self.directory}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        command = [binaries() / "initdb", "data", "--username=makoflow", "--auth=scram-sha-256", "--no-sync"]
        command += ["--pwfile=password", "--encoding=UTF8", "--locale=C"]
        (password := self.directory / "password").write_text(PASSWORD)
        password.chmod(0o644)
        try:
            # Not every build has ICU.
            if subprocess.run([*command, *_GERMAN], capture_output=True, **self._options).returncode:
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **self._options)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self):
        command = [binaries() / "postgres", "-D", "data", "-h", "127.0.0.1", *self._settings]
        with (self.directory / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        eventually(self._answers)

    def _answers(self):
        assert self._process.poll() is None, (self.directory / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True

    def stop(self, how=signal.SIGINT):
        if self._process:
            self._process.send_signal(how)
            self._process.wait()

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.directory)


def execute(url, statement):
    with psycopg.connect(url.replace("+psycopg", "", 1), autocommit=True) as connection:
        connection.execute(statement)


@contextmanager
def schema(url):
    """The URL of a new one."""
    name = f"t{uuid4().hex}"
    execute(url, f"CREATE SCHEMA {name}")
    try:
        yield make_url(url).update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(False)
    finally:
        execute(url, f"DROP SCHEMA {name} CASCADE")
