from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import wide

parser = ArgumentParser(prog="python -m benchmarks.wide", description=wide.__doc__)
parser.add_argument("parts", nargs="*", choices=wide.PARTS, help="by default, all")
chosen = parser.parse_args().parts or wide.PARTS
with TemporaryDirectory(prefix="makoflow-bench-") as directory:
    wide.run(Path(directory), [each for each in wide.PARTS if each in chosen])
