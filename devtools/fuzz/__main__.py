"""Fuzz one parser, or each in turn. Exits with 1 if an invariant broke."""

import argparse
import contextlib
import faulthandler
import io
import itertools
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

from devtools.fuzz import TARGETS

_HANG_SECONDS = 10


def run(name: str, seconds: float, first_seed: int) -> int:
    """Prints the first failure at each place in the code, and gives the number of places."""
    places = set()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["READROOM_CACHE_DIR"] = os.path.join(folder, "cache")
        print(f"{name}: from seed {first_seed}", flush=True)
        with TARGETS[name](Path(folder)) as attempt:
            end = time.monotonic() + seconds
            for seed in itertools.count(first_seed):
                faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
                try:
                    with contextlib.redirect_stderr(io.StringIO()):
                        attempt(random.Random(seed))
                except Exception as error:
                    last = traceback.extract_tb(error.__traceback__)[-1]
                    if (place := (type(error), last.filename, last.lineno)) not in places:
                        places.add(place)
                        print(f"To repeat: python3 dev.py fuzz {name} --seed {seed} --seconds 0")
                        shown = "".join(traceback.format_exception(error, limit=-4))
                        print(shown[:3000], flush=True)
                if time.monotonic() >= end:
                    break
    faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {seed - first_seed + 1:,} cases, {len(places)} faults", flush=True)
    return len(places)


parser = argparse.ArgumentParser("python3 dev.py fuzz", description=__doc__)
parser.add_argument("target", nargs="?", choices=TARGETS)
parser.add_argument("--seconds", type=float, default=120, help="for each target (default: 120)")
parser.add_argument("--seed", type=int, default=random.getrandbits(40), help="of the first case")
given = parser.parse_args()
faulthandler.enable()
sys.stdout.reconfigure(errors="backslashreplace")
names = [given.target] if given.target else TARGETS
sys.exit(sum(run(name, given.seconds, given.seed) for name in names) > 0)
