import subprocess
import sys

SCRIPT = """
import signal
from makoflow.runtime import host
signal.signal(signal.SIGINT, signal.default_int_handler)
host.take_over_process()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGTERM)
    print("unwound")
"""


def test_further_signals_do_not_cut_the_unwinding_short():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT]) == b"unwound\n"
