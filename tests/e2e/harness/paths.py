"""Where things are. $GRAFT names the program under test."""

import os
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
ROOT = TESTS.parent
PROGRAMS = TESTS / "programs"
GRAFT = Path(os.environ.get("GRAFT", ROOT / "build" / "graft")).resolve()
