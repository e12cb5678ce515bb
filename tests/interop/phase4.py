"""The Java peer in `peer/`: building it, and running it on loopback."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

_HERE = Path(__file__).parent
_JAR = _HERE.parents[1] / ".venv" / "peer" / "peer.jar"


def missing_tools():
    """A sentence if there are any."""
    missing = [each for each in ("java", "mvn") if not shutil.which(each)]
    return missing and f"phase4 needs JDK 25 and Maven, and the PATH has no {' and no '.join(missing)}"


def build():
    subprocess.run(["mvn", "-q", "-f", _HERE / "peer" / "pom.xml", "package"], check=True, timeout=600)


class Phase4:
    """One MP-ID with one partner. `pki` is a directory of `makoflow pki`."""

    def __init__(self, pki, own, partner):
        self._arguments = pki, own, partner
        self.received = []
        """What `serving` has put into its inbox."""

    def _command(self, verb, *more):
        return list(map(str, ["java", "-jar", _JAR, verb, *self._arguments, *more]))

    @contextmanager
    def _running(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(self._command(*command), **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def serving(self, *inbox):
        """Its URL and its process id. Without an inbox it keeps nothing."""
        with self._running("serve", *inbox) as process:
            port = json.loads(process.stdout.readline())["port"]
            reading = Thread(target=lambda: self.received.extend(map(json.loads, process.stdout)))
            reading.start()
            try:
                yield f"http://127.0.0.1:{port}/as4", process.pid
            finally:
                process.kill()
                reading.join()

    def send(self, url, kind, *file):
        """phase4's verdict on the answer."""
        command = self._command("send", url, kind, *file)
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=120).stdout)

    def repeat(self, url, file, warmup, count):
        """Yields once when it is warm, and then its figures."""
        with self._running("send", url, "message", file, "--warmup", warmup, "--count", count) as process:
            yield from map(json.loads, process.stdout)
