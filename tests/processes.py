"""makoflow as users run it: real processes, spoken to over HTTP."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from makoflow.as4.pki import CRLS, TRUST
from makoflow.streams.embedded.node import free_ports
from tests.samples import NB
from tests.waiting import eventually

KEY = "first-key"


def makoflow(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "makoflow", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


class Site:
    """A configuration file, its data directories, and the processes that were started on them."""

    def __init__(
        self, directory, partners, *, bootstrap=None, prefix="", partitions=2, parties=None, key=KEY
    ):
        self.directory, self.data = directory, directory / "data"
        self.config, self.log = directory / "makoflow.toml", directory / "log"
        (self.port,) = free_ports(1)
        self.environment = os.environ | {"MAKOFLOW_API_KEY": key}
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", headers={"Authorization": f"Bearer {KEY}"}, timeout=30
        )
        self._started = []
        text = parties or f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'
        for mp_id, url in partners.items():
            text += f'[[partner]]\nmp_id = "{mp_id}"\ntransport = "rest"\nurl = "{url}"\n'
        if bootstrap:
            text += f'[kafka]\nbootstrap = "{bootstrap}"\nprefix = "{prefix}"\npartitions = {partitions}\n'
        self.config.write_text(text)

    def start(self, *command, data=None):
        """In a process group of its own."""
        options = ["--config", self.config, "--data-dir", data or self.data]
        options += [] if command[0] == "projections" else ["--http-addr", f"127.0.0.1:{self.port}"]
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "makoflow", *command, *options],
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(process)
        return process

    def up(self):
        self.process = self.start("up")
        self.await_ready(self.process)
        return self.process

    def await_ready(self, process):
        def ready():
            assert process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return self.client.get("/readyz").status_code == 200

        eventually(ready, 120)

    def answers(self):
        """Whether a gateway is serving, even if the other roles are not."""
        with suppress(httpx.TransportError):
            return bool(self.client.get("/readyz"))

    def child(self, word):
        """The child of `up` that has this word on its command line."""
        (found,) = self.children(word)
        return found

    def children(self, *words):
        """Those of `up` that have these words, without the one that briefly builds Java's class archive."""
        found = []
        for each in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if {*words} <= {*(command := each.cmdline())} and command and "-Xshare:dump" not in command:
                    found.append(each)
        return found

    def cli(self, *command):
        return makoflow(*command, "--config", self.config, "--data-dir", self.data)

    def post(self, interchange):
        return self.client.post("/v1/interchanges", content=interchange)

    def processes(self, **filters):
        items, after = [], ""
        while after is not None:
            page = (
                self.client.get("/v1/processes", params={**filters, "after": after}).raise_for_status().json()
            )
            items, after = items + page["items"], page["next"]
        return items

    def switches(self):
        """Without the processes that follow from them."""
        return [each for each in self.processes() if each["workflow"].startswith("lieferbeginn-")]

    def timeline(self, process):
        return self.client.get(f"/v1/processes/{process['id']}").raise_for_status().json()["timeline"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in self._started:
            if process.poll() is None:
                kill_group(process)


def as4_tables(pki, port, parties, partners, *, tls="1.2", bundle=True):
    """For `Site(parties=...)`. `parties` gives each own MP-ID its role, and `partners` each other its URL."""
    trust, crls = ([str(pki / each) for each in names] for names in (TRUST, CRLS))
    text = f'[as4]\nlisten = "127.0.0.1:{port}"\ntls = "{tls}"\ntrust = {trust}\ncrls = {crls}\n'
    for mp_id, role in parties.items():
        text += f'[[party]]\nmp_id = "{mp_id}"\nroles = ["{role}"]\nas4 = "{pki / mp_id}"\n'
    for mp_id, url in partners.items():
        text += f'[[partner]]\nmp_id = "{mp_id}"\ntransport = "as4"\nurl = "{url}"\n'
        text += f'certificates = ["{pki / mp_id / "encryption.crt"}"]\nbundle = {str(bundle).lower()}\n'
    return text


def kill_group(process):
    members = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    eventually(lambda: not any(map(is_alive, members)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        # A killed process's first thread is a zombie before its others have let go of their files.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False
