"""Write an Office equation on one line, as in `∑_(i=1)^n x_i` or `(a+b)/2`."""

from readroom.formats.documents.ooxml import Element, attribute, find, tag
from readroom.formats.documents.text_style import grouped


def linear(element: Element | None) -> str:
    if element is None or (name := tag(element)).endswith("Pr") or name in ("del", "moveFrom"):
        return ""

    def part(child: str) -> str:
        return linear(find(element, child))

    def each(child: str) -> list[str]:
        return [linear(one) for one in element.iterfind("{*}" + child)]

    def setting(key: str, default: str) -> str:
        return attribute(find(element, f"{name}Pr/{key}"), "val", default)

    match name:
        case "t":
            return element.text or ""
        case "sub" | "sup" | "lim":
            is_above = name == "sup" or next(element.iterancestors("{*}limUpp"), None) is not None
            text = _joined(element)
            return text and ("^" if is_above else "_") + grouped(text)
        case "f":
            bar = " choose " if setting("type", "") == "noBar" else "/"
            return grouped(part("num")) + bar + grouped(part("den"))
        case "nary":
            return f"{setting('chr', '∫')}{part('sub')}{part('sup')} {part('e')}"
        case "d":
            inside = setting("sepChr", "|").join(each("e"))
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "rad":
            base, degree = grouped(part("e")), part("deg")
            return f"{base}^(1/{grouped(degree)})" if degree else f"√{base}"
        case "func":
            return f"{part('fName')} {part('e')}"
        case "acc" | "bar":
            return grouped(part("e")) + setting("chr", "\u0302" if name == "acc" else "\u0305")
        case "m" | "eqArr" | "oMathPara":
            return "; ".join(each("mr") + each("e") + each("oMath"))
        case "mr":
            return ", ".join(each("e"))
    return _joined(element)


def _joined(parent: Element) -> str:
    """Join an equation element's children, with a space where 2 and 1/2 would read as 21/2."""
    text, was_run = "", True
    for child in parent:
        if piece := linear(child):
            is_run = tag(child) in ("r", "t")
            would_merge = text[-1:].isalnum() and (piece[0].isalnum() or piece[0] == "(")
            text += " " * (would_merge and not (is_run and was_run)) + piece
            was_run = is_run
    return text
