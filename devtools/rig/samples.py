"""The files that the servers serve."""

import json
import random
from pathlib import Path

from PIL import Image

STOCK = "品名,在庫\n傘,１２８\nｶｯﾊﾟ,7\n"
NEEDLE = "the heron keeps the brass key"
LAST_LOG_LINES = "WARN disk nearly full\nERROR the last thing that happened"


def long_text() -> str:
    lines = [f"line {number:04} ".ljust(99, ".") for number in range(3000)]
    lines[1500] = f"line 1500 {NEEDLE}".ljust(99, ".")
    return "\n".join(lines) + "\n"


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    quoted = [{"id": str(number), "say": '"a" \\ "b"', "to": ["", ""]} for number in range(3000)]
    log = "".join(f"INFO request {number} served\n" for number in range(50_000))
    files = {
        "stock.csv": STOCK.encode("shift_jis"),
        "quotes.json": json.dumps(quoted, indent=1).encode(),
        "long.txt": long_text().encode(),
        "app.log": f"{log}{LAST_LOG_LINES}\n".encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    # Noise does not compress, so the larger one is 264 KB, which is over every limit on text.
    for name, side in ("picture.png", 32), ("large.png", 300):
        noise = random.Random(0).randbytes(3 * side * side)
        Image.frombytes("RGB", (side, side), noise).save(folder / name)
