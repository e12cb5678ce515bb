from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines.comparison import ROUNDS, compare
from benchmarks.engines.contenders import ENGINES

parser = ArgumentParser(prog="python -m benchmarks.engines", description="A part of the comparison.")
parser.add_argument("engines", nargs="*", choices=ENGINES, help="all, if none is named")
parser.add_argument("--rounds", type=int, default=ROUNDS)
parser.add_argument("--scale", type=float, default=1, help="of all sizes; below 1 the JVM is not warm")
options = parser.parse_args()
with TemporaryDirectory(prefix="makoflow-bench-") as directory:
    compare(Path(directory), options.engines or ENGINES, options.rounds, options.scale)
