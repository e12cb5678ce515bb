"""The same workflow step on makoflow, Quix Streams, Faust and Kafka Streams."""


def run(directory):
    # The engines import this package too, and must not carry the harness.
    from benchmarks.engines.comparison import compare

    compare(directory)
