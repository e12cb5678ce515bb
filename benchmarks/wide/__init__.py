"""Every feature through each interface, on a small and a large input, start-up included."""

from contextlib import closing

from benchmarks.wide import (
    access,
    calls,
    console,
    gas,
    invoices,
    library,
    messages,
    migrating,
    operating,
    queries,
    repairs,
    settling,
    stock,
    tools,
)
from benchmarks.wide.bench import Bench

PARTS = {
    each.__name__.rpartition(".")[2]: each.run
    for each in (
        tools,
        library,
        migrating,
        messages,
        calls,
        invoices,
        gas,
        stock,
        settling,
        queries,
        console,
        repairs,
        access,
        operating,
    )
}


def run(directory, parts=PARTS):
    with closing(Bench(directory)) as bench:
        # All small inputs come first, so that a query meets a small installation and then a large one.
        for bench.is_large in (False, True):
            for name in parts:
                PARTS[name](bench)
    print(bench.table())
