"""Where things are. $GRAFT names the program under test."""

import os
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
ROOT = TESTS.parent
PROGRAMS = TESTS / "programs"
GRAFT = Path(os.environ.get("GRAFT", ROOT / "build" / "graft")).resolve()
# Debian keeps each version's server programs in a folder of its own.
POSTGRES_PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"),
                        key=lambda path: float(path.parts[-3]), default=Path("postgres")).parent
