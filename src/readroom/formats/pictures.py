"""Prepare a picture for a model: upright, small enough, and in a common format."""

import contextlib
import io
import threading
from typing import NamedTuple

from PIL import ExifTags, Image, ImageOps

from readroom.core import humanize, limits
from readroom.core.errors import Unreadable
from readroom.core.source import Body

# Model APIs refuse longer edges once a conversation holds many pictures, and Claude Desktop refuses
# a result over 1 MiB, of which base64 takes a third.
_MAX_BYTES = 740_000
_PASSTHROUGH_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "WEBP": "image/webp"}
_INPUT_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "ICO", "AVIF")

# A decoded picture can take half a gigabyte.
_decoding = threading.Lock()
# glibc keeps freed blocks of up to 32 MiB, apart for each thread. Larger ones go back at once.
Image.core.set_block_size(64 * limits.MIB)  # type: ignore[attr-defined]


class Picture(NamedTuple):
    data: bytes
    mime: str
    caption: str


def fit(body: Body) -> Picture:
    """Return an image as a model accepts it, rotated, shrunk and re-encoded if needed."""
    if body.size > limits.PICTURE_BYTES:
        raise _too_large(humanize.size(limits.PICTURE_BYTES))
    try:
        with _decoding:
            data = body.read(0, body.size)
            # Masks break checksums, so the stored pixels are encoded again, without the metadata.
            data = body.unmasked.read(0, body.size) if body.has_masked else data
            with contextlib.closing(Image.open(io.BytesIO(data), formats=_INPUT_FORMATS)) as image:
                return _fit(image, data, body.has_masked)
    except MemoryError:
        raise Unreadable("it needs more memory than there is. Save a smaller copy.") from None
    except Image.DecompressionBombError:
        raise _too_large(f"{limits.PICTURE_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise Unreadable(
            "it is damaged, or not in a picture format that can be shown. Save it as PNG or JPEG."
        ) from None


def _too_large(limit: str) -> Unreadable:
    return Unreadable(f"the picture is over the limit of {limit}. Save a smaller copy.")


def _fit(image: Image.Image, data: bytes, has_secret: bool) -> Picture:
    if image.width * image.height > limits.PICTURE_PIXELS:
        raise _too_large(f"{limits.PICTURE_PIXELS:,} pixels")
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    size = image.size[::-1] if orientation in (5, 6, 7, 8) else image.size
    caption = f"A picture of {size[0]}x{size[1]} px"
    is_animated = getattr(image, "is_animated", False)
    is_small = max(size) <= limits.PICTURE_SIDE and len(data) <= _MAX_BYTES
    is_upright = orientation not in range(2, 9)
    is_supported = image.format in _PASSTHROUGH_TYPES and image.mode != "CMYK"
    if is_small and is_upright and is_supported and not is_animated and not has_secret:
        image.load()  # A damaged picture would make the model's API refuse the whole conversation.
        return Picture(data, _PASSTHROUGH_TYPES[image.format or ""], caption + ".")

    is_photo = image.format in ("JPEG", "MPO")
    scale = min(1, limits.PICTURE_SIDE / max(size))
    image.draft("RGB", (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
    ImageOps.exif_transpose(image, in_place=True)
    output = _eight_bit(image)
    output.info = {} if has_secret else output.info
    output.thumbnail((limits.PICTURE_SIDE, limits.PICTURE_SIDE))
    data, mime = (b"", "") if is_photo else (_encode(output, "PNG"), "image/png")
    while not data or len(data) > _MAX_BYTES:
        if mime == "image/jpeg":
            edge = int(max(output.size) * 0.95 * (_MAX_BYTES / len(data)) ** 0.5)
            output.thumbnail((edge, edge))
        data, mime = _encode(_on_white(output), "JPEG"), "image/jpeg"
    if output.size != size:
        caption += f", shrunk to {output.width}x{output.height}"
    elif not is_small:
        caption += ", shrunk by stronger compression"
    return Picture(data, mime, caption + (", first frame only." if is_animated else "."))


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # A plain conversion would clip it to white.
        image = image.convert("I").point(lambda value: value / 256)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _encode(image: Image.Image, format_name: str) -> bytes:
    out = io.BytesIO()
    image.save(out, format_name, quality=85, exif=b"")
    return out.getvalue()
