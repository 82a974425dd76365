"""`python -m benchmarks MODULE.FUNCTION ARGUMENT...` runs one workload and prints its report."""

import importlib
import json
import sys

module, function = sys.argv[1].split(".")
report = getattr(importlib.import_module(f"benchmarks.{module}"), function)(*sys.argv[2:])
print(json.dumps(report or {}))
