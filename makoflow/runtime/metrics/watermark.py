"""How far the watermark of `workflows` trails the clock."""

from collections.abc import Iterator

from prometheus_client import Metric

from makoflow.clock import Clock, micros
from makoflow.processors.workflows.dispatch import Dispatcher
from makoflow.runtime.metrics import gauges
from makoflow.streams.loop import Loop


def watermark_age(loop: Loop, clock: Clock) -> Iterator[Metric]:
    """A partition that has not heard of one yet counts from its takeover."""
    times = [
        min(handler.watermark.final.behind.values(), default=handler.watermark.final.time) or micros(since)
        for handler, since in loop.handlers()
        if isinstance(handler, Dispatcher)
    ]
    if times:
        text = "Deadlines that may consent, impose or fail are this late, for at least one partner."
        yield gauges(
            "watermark_age_seconds", text, "role", {"workflows": (micros(clock()) - min(times)) / 1e6}
        )
