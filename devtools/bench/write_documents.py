"""Write the benchmark's documents. Runs in markitdown's environment, which has openpyxl."""

import datetime
import random
import sys
from pathlib import Path

import openpyxl

home, last = Path(sys.argv[1]), sys.argv[2]
rng = random.Random(1)
WORDS = ["".join(rng.choices("etaoinshrdlcum", k=rng.randint(2, 9))) for _ in range(3000)]


def pdf(pages: int, ending: str) -> bytes:
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {pages}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in range(pages):
        lines = [" ".join(rng.choices(WORDS, k=13)) for _ in range(50)]
        lines += [ending] * (page == pages - 1)
        text = "BT /F 10 Tf 14 TL 50 790 Td " + " ".join(f"({line})'" for line in lines) + " ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {5 + 2 * page} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>",
            f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n{0:010} 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{one}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode()


def workbook(path: Path, rows: int, ending: str) -> None:
    book = openpyxl.Workbook()
    book.active.append([f"column {n}" for n in range(10)])
    for row in range(rows):
        day = datetime.date(2026, 1, 1) + datetime.timedelta(row % 365)
        numbers = [rng.randint(1, 9999), rng.randint(1, 99), round(rng.random() * 100, 2)]
        book.active.append([f"{row:05}", day, "東京", *numbers, *rng.choices(WORDS, k=4)])
    book.active.append([ending])
    book.save(path)


for name in ("large", "many"):
    (home / name).mkdir(parents=True)
(home / "large/spec.pdf").write_bytes(pdf(100, last))
workbook(home / "large/book.xlsx", 20_000, last)
for number in range(500):
    ending = last if number % 99 == 98 else "end"
    if number % 2:
        (home / f"many/{number:03}.pdf").write_bytes(pdf(5, ending))
    else:
        workbook(home / f"many/{number:03}.xlsx", 200, ending)
