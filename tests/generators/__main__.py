"""Rewrites every generated file: python -m tests.generators [PART_OF_A_NAME]."""

import sys

from tests.generators.files import GENERATED
from tests.rig.toolchain import ROOT

for path, generate in GENERATED.items():
    if all(word in path.name for word in sys.argv[1:]):
        path.write_text(generate(), encoding="utf-8")
        print(f"Wrote {path.relative_to(ROOT)}")
