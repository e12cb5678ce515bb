from time import monotonic, sleep


def eventually(probe, seconds=60):
    """The first true result of `probe`. The limit only ends a test that would hang."""
    give_up = monotonic() + seconds
    while not (result := probe()):
        assert monotonic() < give_up, "the condition did not come true"
        sleep(0.02)
    return result
