"""Draw the umbrella story's pictures. Only needed to change them: the PNGs are checked in."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

WIDTH, HEIGHT = 480, 270
SCALE = 3  # Pillow's shapes have hard edges, so draw large and shrink.
INK, RED, LAMP, PAPER, RAIN = "#12162b", "#d9413d", "#ffd98a", "#f0e2c0", "#a9d3e0"
NIGHT = ("#151c3d", "#1d2850", "#273763", "#354a77", "#47608a")
JUNE = ("#24454d", "#2f565c", "#3d696c", "#507e7c", "#69948c")
DAWN = ("#6f8fbf", "#a3a5c7", "#dbb3bb", "#f5c6a8", "#fde0ac")


class Picture:
    def __init__(self, colour=INK):
        self.image = Image.new("RGB", (WIDTH * SCALE, HEIGHT * SCALE), colour)
        self.pen = ImageDraw.Draw(self.image, "RGBA")
        self.random = random.Random(4107)

    def box(self, colour, *points):
        self.pen.rectangle([n * SCALE for n in points], colour)

    def shape(self, colour, *points):
        self.pen.polygon([n * SCALE for n in points], colour)

    def line(self, colour, width, *points):
        self.pen.line([n * SCALE for n in points], colour, round(width * SCALE), "curve")

    def disc(self, colour, x, y, radius):
        self.pen.circle((x * SCALE, y * SCALE), radius * SCALE, colour)

    def dome(self, colour, x, y, across, up):
        bounds = (x - across, y - up, x + across, y + up)
        self.pen.pieslice([n * SCALE for n in bounds], 180, 360, colour)

    def scatter(self, count, left, top, right, bottom):
        between = self.random.uniform
        return [(between(left, right), between(top, bottom)) for _ in range(count)]

    def stars(self, count, *area):
        for x, y in self.scatter(count, *area):
            self.disc(PAPER, x, y, self.random.uniform(0.4, 1.1))

    def rain(self, count, *area):
        for x, y in self.scatter(count, *area):
            self.line(RAIN + "90", 0.7, x, y, x - 1, y + 10)

    def bush(self, x, y, colours=("#7f86d1", "#a9a0e0", "#6aa0d6")):
        self.dome("#1f4544", x, y, 44, 36)
        for spot in self.scatter(13, x - 32, y - 30, x + 32, y - 7):
            self.disc(self.random.choice(colours), *spot, 6)

    def person(self, x, height=66, y=222, cap=False):
        top, u = y - height, height / 66
        self.disc(INK, x, top + 6 * u, 6 * u)
        self.dome(INK, x, top + 21 * u, 9 * u, 8 * u)
        shoulder, hem = top + 20 * u, y - 18 * u
        self.shape(INK, x - 9 * u, shoulder, x + 9 * u, shoulder, x + 11 * u, hem, x - 11 * u, hem)
        for leg in (x - 4 * u, x + 4 * u):
            self.line(INK, 4 * u, leg, hem, leg, y)
        if cap:
            self.box(INK, x - 7 * u, top - 2 * u, x + 7 * u, top + 3 * u)
            self.line(INK, 1.5 * u, x, top + 3 * u, x + 11 * u, top + 4 * u)

    def opened(self, x, y, radius, shaft=PAPER):
        self.line(shaft, 1.5, x, y - radius * 0.72, x, y + radius)
        for colour, part in ((RED, 1), ("#b52f36", 0.66), ("#e85a4c", 0.28)):
            self.dome(colour, x, y, radius * part, radius * 0.6)

    def folded(self, x, y, length):
        u = length / 10
        hook = (x - u, y + u, x - u, y + u / 3, x - u / 2, y, x, y + u / 3, x, y + length)
        self.line(PAPER, u / 4, *hook)
        self.shape(RED, x, y + 2 * u, x + u, y + 3 * u, x, y + 9.6 * u, x - u, y + 3 * u)
        self.shape("#b52f36", x, y + 2 * u, x + u, y + 3 * u, x, y + 9.6 * u)
        for drop in (1, 2.2):
            self.disc(RAIN, x, y + length + drop * u, u / 5)

    def bucket(self, x, y):
        self.shape("#8493a8", x - 17, y - 26, x + 17, y - 26, x + 13, y, x - 13, y)
        self.line(RAIN, 3, x - 18, y - 26, x + 18, y - 26)

    def sky(self, colours):
        for band, colour in enumerate(colours):
            self.box(colour, 0, band * 34, WIDTH, HEIGHT)
        if colours is NIGHT:
            self.stars(90, 0, 0, WIDTH, 140)


def station(sky, train=False):
    p = Picture()
    p.sky(sky)
    if sky is DAWN:
        p.disc("#fff6d8", 300, 166, 30)
    p.box(sky[1], 0, 170, WIDTH, HEIGHT)
    for x, y in p.scatter(40, 0, 173, WIDTH, 215):
        p.line(sky[4], 1, x, y, x + 18, y)
    p.shape(sky[0], 340, 171, 395, 146, 440, 138, 480, 120, 480, 171)
    if train:
        p.box("#d8caa8", 0, 122, 205, 222)
        p.box("#8c4a45", 0, 180, 205, 222)
        p.dome("#2b3048", 40, 123, 167, 14)
        for x in (8, 52, 96):
            p.box(INK, x - 2, 136, x + 34, 170)
            p.box(LAMP, x, 138, x + 32, 168)
        p.box(INK, 146, 134, 188, 222)
        p.box(LAMP, 149, 137, 185, 222)
    p.box("#2b3048", 0, 222, WIDTH, HEIGHT)
    p.line("#c9a95f", 2, 0, 225, WIDTH, 225)
    if sky is not DAWN:
        p.shape(LAMP + "30", 362, 84, 378, 84, 432, 222, 304, 222)
        p.disc(LAMP, 370, 84, 6)
    p.line(INK, 3, 398, 222, 398, 70, 370, 70, 370, 78)
    p.dome(INK, 370, 84, 13, 9)
    for y in (186, 194, 204):
        p.line(INK, 4, 322, y, 388, y)
    for x in (328, 382):
        p.line(INK, 3, x, 184, x, 222)
    p.bush(450, 230)
    return p


def office():
    p = Picture("#3b3550")
    p.box("#262238", 0, 222, WIDTH, HEIGHT)
    p.box(INK, 32, 36, 152, 150)
    p.box(NIGHT[2], 37, 41, 147, 145)
    p.stars(30, 39, 43, 145, 143)
    p.disc(PAPER, 120, 66, 10)
    p.line(INK, 3, 92, 38, 92, 148)
    p.line(INK, 3, 34, 94, 150, 94)
    p.shape(LAMP + "30", 232, 26, 248, 26, 330, 222, 150, 222)
    p.line(INK, 2, 240, 0, 240, 18)
    p.disc(LAMP, 240, 27, 6)
    p.dome(INK, 240, 27, 18, 13)
    return p


def intro():
    p = office()
    for y in (60, 105, 150, 195):
        p.line("#7a5c4d", 5, 345, y, 465, y)
    for x in (348, 462):
        p.line("#5d463f", 5, x, 45, x, 226)
    p.folded(240, 72, 105)
    p.line(PAPER, 0.7, 240, 86, 258, 96)
    p.shape(PAPER, 256, 94, 270, 100, 266, 110, 252, 104)
    p.bucket(240, 236)
    return p


def ledger():
    p = Picture("#4a3632")
    for radius in (250, 200, 150):
        p.disc(LAMP + "14", 215, 130, radius)
    p.box("#27403f", 54, 38, 376, 238)
    p.box(PAPER, 62, 44, 368, 230)
    p.line("#bfae8a", 3, 215, 44, 215, 230)
    for y in range(66, 220, 16):
        for left in (74, 228):
            p.line("#cdbd99", 0.7, left, y, left + 128, y)
            if y < 210 and (left > 200 or y < 150):
                length = 56 if left > 200 else p.random.randrange(80, 124)
                ink = [(left + x, y - p.random.uniform(2, 8)) for x in range(0, length, 2)]
                p.line("#39426b", 0.8, *(n for point in ink for n in point))
    p.line(RED, 1.5, 228, 210, 356, 210)
    for x, y in p.scatter(5, 90, 165, 190, 212):
        p.disc("#6aa0d630", x, y, 11)
    p.folded(425, 40, 160)
    return p


def umbrella():
    p = office()
    p.box("#3f7a62", 366, 72, 444, 222)
    p.box(JUNE[4], 378, 84, 432, 140)
    p.disc(LAMP, 375, 156, 3)
    p.box(RAIN + "30", 182, 108, 298, 232)
    p.person(222, 112, 232, cap=True)
    p.rain(110, 185, 106, 297, 222)
    p.opened(240, 108, 60)
    return p


def long_ago():
    p = station(JUNE, train=True)
    p.person(167, 60)
    p.box("#7a5c4d", 176, 198, 196, 214)
    p.person(262, 72)
    p.line(INK, 4, 258, 170, 238, 178)
    p.folded(237, 174, 40)
    p.rain(330, 0, -8, WIDTH, HEIGHT)
    return p


def bench(company=False):
    p = station(JUNE)
    p.rain(600 if company else 330, 0, -8, WIDTH, HEIGHT)
    if company:
        p.person(338, 56, cap=True)
    else:
        for x in (60, 76):
            p.disc(RED + "50", x, 204, 7)
            p.disc(RED, x, 204, 3)
    p.person(368, 58)
    p.opened(355, 154, 36)
    return p


def platform():
    p = station(NIGHT, train=True)
    p.person(167, 62)
    p.person(285, 70, cap=True)
    p.folded(300, 176, 38)
    return p


def owner():
    p = station(NIGHT)
    p.disc(PAPER, 205, 122, 68)
    p.person(165, 140, 262, cap=True)
    p.person(245, 130, 262)
    p.folded(238, 152, 78)
    return p


def end_morning():
    p = station(DAWN)
    p.person(224, 66)
    p.opened(234, 148, 34, shaft=INK)
    p.person(80, 68, cap=True)
    p.bucket(116, 230)
    for x, y in ((120, 70), (146, 56), (170, 78)):
        p.line("#fff6d8", 1.5, x - 7, y - 4, x, y, x + 7, y - 5)
    return p


def end_shelf():
    p = Picture()
    p.sky(NIGHT)
    p.box("#2b3048", 0, 222, WIDTH, HEIGHT)
    p.box("#5b4d63", 230, 105, 440, 222)
    p.shape(INK, 208, 108, 335, 48, 462, 108)
    p.box(LAMP, 262, 132, 308, 222)
    p.shape(LAMP + "40", 262, 222, 308, 222, 250, 270, 110, 270)
    p.folded(350, 120, 64)
    p.bucket(350, 226)
    p.bush(412, 230, ("#4f9a6c", "#74b57c", "#3f7a62"))
    for x in range(6, 120, 14):
        p.line(INK, 4, x, 190, x, 222)
    p.line(INK, 3, 0, 200, 120, 200)
    p.person(160, 64)
    return p


def end_rain():
    return bench(company=True)


if __name__ == "__main__":
    endings = (end_morning, end_shelf, end_rain)
    for scene in (intro, ledger, umbrella, long_ago, bench, platform, owner, *endings):
        small = scene().image.reduce(SCALE).quantize(128, Image.Quantize.FASTOCTREE)
        for story in Path(__file__).parent.glob("stories/umbrella-*"):
            (story / "images").mkdir(exist_ok=True)
            small.save(story / "images" / f"{scene.__name__}.png", optimize=True)
