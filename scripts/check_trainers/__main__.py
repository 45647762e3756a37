"""The checks of `scripts/check-trainers`, which gives them their libraries and a folder to work in."""

import sys
from importlib import import_module

NAMES = ["verifiers", "grpo", "sft"]

if unknown := {*sys.argv[1:]}.difference(NAMES):
    sys.exit(f"Unknown checks: {', '.join(unknown)}. Valid: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    import_module(f"{__package__}.{name}").check()
