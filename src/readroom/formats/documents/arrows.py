"""Describe which shapes the arrows of an Office drawing connect, as in `A → B`.

An arrow's end that is not attached to a shape is assigned to the nearest shape, with a remark.
"""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple

from readroom.formats.documents import drawingml
from readroom.formats.documents.markdown import one_line
from readroom.formats.documents.ooxml import Element, find

SIGNS = {(False, True): "→", (True, False): "←", (True, True): "↔", (False, False): "—"}
"""By whether the start and the end have an arrowhead."""
_BLOCK_ARROWS = {"rightArrow": 1, "leftArrow": -1, "downArrow": 1j, "upArrow": -1j}
_REACH = 360_000  # One centimetre.


class _Box(NamedTuple):
    """A shape's position in its group. Points are complex numbers, with y downwards."""

    group: Element | None
    centre: complex
    half: complex  # From the centre to the lower right corner, or the one that a flip puts there.
    turn: complex

    def distance(self, point: complex) -> float:
        offset = (point - self.centre) / self.turn
        x, y = abs(offset.real) - abs(self.half.real), abs(offset.imag) - abs(self.half.imag)
        return abs(max(x, y))


def describe(drawing: Element) -> Iterator[str]:
    every = drawing.iter("{*}sp", "{*}wsp", "{*}cxnSp", "{*}pic", "{*}graphicFrame")
    shapes = {shape: (one_line(drawingml.text(shape)), _box(shape)) for shape in every}
    labelled = [(box, text[:200]) for text, box in shapes.values() if box and text]
    by_id = {
        names.get("id"): text[:200] or names.get("name", "")
        for shape, (text, _) in shapes.items()
        if (names := next(shape.iter("{*}cNvPr"), None)) is not None
    }
    for shape, (text, box) in shapes.items():
        direction = _BLOCK_ARROWS.get(_get(shape, "spPr/prstGeom", "prst"), 0)
        ends = (_get(shape, f"spPr/ln/{end}End", "type") for end in ("head", "tail"))
        head, tail = (end not in ("", "none") for end in ends)
        glued = [by_id.get(_get(shape, f"/{end}Cxn", "id"), "") for end in ("st", "end")]
        if (text and not any(glued)) or not (head or tail or direction or all(glued)):
            continue
        first, last = glued
        if box and not all(glued):
            along = complex(box.half.real * direction.real, box.half.imag * direction.imag)
            reach = (along or box.half) * box.turn
            near = [(other, label) for other, label in labelled if other.group is box.group]
            first = first or _nearest(near, box.centre - reach)
            last = last or _nearest(near, box.centre + reach)
        sign = "→" if direction else SIGNS[head, tail]
        doubt = "" if all(glued) else " (by position)"
        yield f"{first or '?'} {sign} {last or '?'}{doubt}" if first or last else "[Arrow]"


def _nearest(labelled: list[tuple[_Box, str]], point: complex) -> str:
    return min([(_REACH, ""), *((box.distance(point), text) for box, text in labelled)])[1]


def _get(element: Element, path: str, name: str, default: str = "") -> str:
    found = element.find(f".//{{*}}{path[1:]}") if path[0] == "/" else find(element, path)
    return default if found is None else found.get(name, default)


def _box(shape: Element) -> _Box | None:
    if (frame := find(shape, "spPr/xfrm")) is None:
        return None
    x, y = (float(_get(frame, "off", axis, "0")) for axis in "xy")
    across, down = (float(_get(frame, "ext", axis, "0")) / 2 for axis in ("cx", "cy"))
    group = next(shape.iterancestors("{*}grpSp", "{*}wgp", "{*}wpc"), None)
    for anchor in shape.iterancestors("{*}anchor") if group is None else ():  # Word places it.
        x, y = (float(anchor.findtext(f"{{*}}position{way}/{{*}}posOffset") or 0) for way in "HV")
    flip_x, flip_y = (-1 if frame.get(f"flip{way}") in ("1", "true") else 1 for way in "HV")
    turn = cmath.rect(1, math.radians(float(frame.get("rot", "0")) / 60_000))
    return _Box(group, complex(x + across, y + down), complex(across * flip_x, down * flip_y), turn)
