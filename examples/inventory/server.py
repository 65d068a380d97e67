import datetime
import io

from PIL import Image, ImageDraw

from readroom import NotFound, Room

room = Room("inventory")
STOCK = {"鯖缶": 18, "緑茶": 240, "米": 96}


def recent_dates() -> list[datetime.date]:
    return [datetime.date.today() - datetime.timedelta(days) for days in range(7)]


@room.resource("config://runtime", ttl=60)
def runtime_config() -> dict:
    """The settings in force."""
    return {"warehouse": "東京", "reorder_point": 20}


@room.resource(
    "report://daily/{date}",
    mime_type="text/markdown",
    values={"date": recent_dates},
    aliases={"report://daily/latest": datetime.date.today},
)
def daily_report(date: datetime.date) -> str:
    """What was shipped on one day."""
    if date > datetime.date.today():
        raise NotFound("that day has not come yet")
    rows = "".join(f"- {item}: {date.toordinal() % count}\n" for item, count in STOCK.items())
    return f"# Shipped on {date:%A, %d %B %Y}\n\n{rows}"


@room.resource("status://current", stamp=True)
def status() -> dict:
    """What is in stock now."""
    return {"stock": STOCK}


@room.resource("chart://stock.png", mime_type="image/png")
def stock_chart() -> bytes:
    """The stock of each item as a bar, in the order of status://current."""
    chart, png = Image.new("RGB", (300, 30 * len(STOCK) + 10), "white"), io.BytesIO()
    for row, count in enumerate(STOCK.values()):
        ImageDraw.Draw(chart).rectangle((10, 30 * row + 10, 10 + count, 30 * row + 30), "teal")
    chart.save(png, "PNG")
    return png.getvalue()


if __name__ == "__main__":
    room.run()
