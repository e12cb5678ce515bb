"""The Python API. Each row is one of `programs.py`, in a new process."""

from pathlib import Path

from tests.redispatch.samples import activation


def run(bench):
    def program(feature, name, unit, small, large, make=None):
        count = bench.pick(small, large)
        file = bench.file("given", make(count) if make else b"")
        script = Path(__file__).with_name("programs.py")
        assert int(bench.python(feature, "Python", f"{count:,} {unit}", script, name, count, file)) == count

    def anmeldungen(count):
        return bench.inputs.anmeldungen(bench.inputs.malos(count))

    def orders(count):
        return b"\0".join(activation(bench.inputs.reference()) for _ in range(count))

    program("Fristen", "fristen", "receipts", 1, 100_000)
    program("JSON trees", "trees", "Vorgänge, there and back", 1, 2000, anmeldungen)
    program("Typed messages", "typed", "Vorgänge, read and written", 1, 10_000, anmeldungen)
    program("Reading Redispatch XML", "documents", "orders", 1, 500, orders)
    program("A test with `Market`", "market", "switches", 1, 100, anmeldungen)
