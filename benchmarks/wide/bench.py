"""The clock, the table, and what the parts share."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from time import perf_counter

import psutil

from benchmarks.wide.inputs import Inputs
from benchmarks.wide.installation import installed
from makoflow.runtime import roles
from tests.waiting import eventually


class Bench:
    def __init__(self, directory):
        self.directory, self.is_large = directory, False
        self.inputs, self.stack = Inputs(), ExitStack()
        self._rows, self._made = {}, {}

    def pick(self, small, large):
        return large if self.is_large else small

    def once(self, make):
        """What `make(self)` has left for this size, so that a part finds what it needs when it runs alone."""
        if (key := (make, self.is_large)) not in self._made:
            self._made[key] = make(self)
        return self._made[key]

    @cached_property
    def site(self):
        site = self.stack.enter_context(installed(self.directory))
        with self.row("`up` is ready", "CLI"):
            site.up()
        # Or the next row would share the cores with their start, whichever that row is.
        eventually(lambda: all(roles.ready_file(site.data, each).exists() for each in roles.ASIDE), 120)
        return site

    @contextmanager
    def row(self, feature, interface, size=""):
        """Each figure also goes to stderr, with the CPU time of this process and all below it."""
        cpu, began = _cpu_seconds(), perf_counter()
        yield
        seconds, cpu = perf_counter() - began, _cpu_seconds() - cpu
        print(f"{seconds:7.2f} s {cpu:7.2f} CPU-s  {feature}, {interface}: {size}", file=sys.stderr)
        cells = self._rows.setdefault((feature, interface), ["", "", ""])
        if self.is_large:
            cells[1:] = _figure(seconds), size
        else:
            cells[0] = _figure(seconds)

    def python(self, feature, interface, size, *arguments, status=0, **options):
        """A row for a new process. Returns its output."""
        command = [sys.executable, "-P", *map(str, arguments)]
        with self.row(feature, interface, size):
            done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, done.stderr[-2000:] + done.stdout[-2000:]
        return done.stdout

    def cli(self, feature, size, *arguments, **options):
        return self.python(feature, "CLI", size, "-m", "makoflow", *arguments, cwd=self.directory, **options)

    def operate(self, feature, size, *arguments, **options):
        """A command that reaches the installation through its Kafka."""
        places = "--config", self.site.config, "--data-dir", self.site.data
        return self.cli(feature, size, *arguments, *places, **options)

    def process(self, feature, size, *arguments, **options):
        """`makoflow process`, which asks the gateway."""
        url, environment = self.site.client.base_url, self.site.environment
        return self.cli(feature, size, "process", *arguments, "--url", url, env=environment, **options)

    def get(self, feature, size, path, **parameters):
        client = self.site.client
        with self.row(feature, "REST", size):
            return client.get(path, params=parameters, timeout=300).raise_for_status()

    def file(self, name, data):
        (path := self.directory / name).write_bytes(data)
        return path

    def table(self):
        lines = ["| Feature | Interface | Small, s | Large, s | The large input |", "|---|---|---|---|---|"]
        features = list(dict.fromkeys(feature for feature, _ in self._rows))
        for key in sorted(self._rows, key=lambda key: features.index(key[0])):
            lines.append(f"| {' | '.join([*key, *self._rows[key]])} |")
        return "\n".join(lines)

    def close(self):
        self.stack.close()


def _figure(seconds):
    return f"{seconds:.{3 if seconds < 0.01 else 2 if seconds < 1 else 1}f}"


def _cpu_seconds():
    own, total = psutil.Process(), 0
    for each in (own, *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total
