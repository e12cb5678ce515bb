import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import formats, shapes, steps, whole

BENCHMARKS = {"formats": formats.run, "shapes": shapes.run, "steps": steps.run, "whole": whole.run}

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or BENCHMARKS:
    with TemporaryDirectory(prefix="makoflow-bench-") as directory:
        BENCHMARKS[name](Path(directory))
