"""Record and replay the agents of each framework: `python -m tests.corpus [FAMILY[:AGENT]]...`."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.corpus import table
from tests.corpus.family import NAMES
from tests.corpus.proof import Proof

parser = argparse.ArgumentParser("python -m tests.corpus", description=__doc__)
parser.add_argument("families", nargs="*", default=NAMES, help=", ".join(NAMES))
parser.add_argument("--table", action="store_true", help="write the rows in the manual")
parser.add_argument(
    "--keep", type=Path, metavar="FOLDER", help="leave the tapes and checkouts there"
)
asked = parser.parse_args()
chosen = [each.split(":") for each in asked.families]
if unknown := {name for name, *_ in chosen} - set(NAMES):
    parser.error(f"there is no family {min(unknown)}. Choose from: {', '.join(NAMES)}.")
if asked.table and any(only for _, *only in chosen):
    parser.error("--table needs whole families.")

failed = False
with tempfile.TemporaryDirectory(prefix="corpus-") as temporary:
    parent = (asked.keep or Path(temporary)).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    for name, *only in chosen:
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
        proof = Proof(name, folder, only)
        print(table.row(proof), end="", flush=True)
        for problem in proof.problems():
            print(f"  {problem}", flush=True)
        if asked.keep:
            print(f"  Kept in {folder}")
        if asked.table:
            table.update(proof)
        failed |= bool(proof.problems())
sys.exit(failed)
