"""Reader for the content of a PDF page that its text layer omits."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from campuscrawl.reading.document import Part, UnreadPart
from campuscrawl.reading.ocr import is_icon_size

if TYPE_CHECKING:
    from PIL.Image import Image

#: A scanned page may have this much text: a page number, a stamp or the scanner's name.
_MAX_SCAN_TEXT_LENGTH = 60
#: A page with no text and this many paths has its glyphs drawn as outlines.
_MIN_OUTLINE_PATHS = 50
#: Shorter runs of glyphs without a Unicode mapping are bullets and mathematical symbols.
_MIN_UNMAPPED_RUN = 8
#: Up to this ratio of unmapped glyphs, only their lines are recognized.
_MAX_BAND_GLYPH_RATIO = 0.2
#: In points. The line above may be a column header.
_BAND_MARGIN_ABOVE, _BAND_MARGIN_BELOW = 26, 4
#: A run with fewer distinct glyphs is a rule, a leader or a tall bracket.
_MIN_DISTINCT_GLYPHS = 4
#: 200 dpi, and the size of an A3 page at that resolution.
_RENDER_SCALE, _MAX_RENDER_PIXELS = 200 / 72, 8_000_000

#: A strip across a page: its top and bottom, as fractions of the page's height from the top.
Band = tuple[float, float]


def read_page_pictures(
    page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, text: str, location: str, cache_path: str
) -> Iterator[Part | UnreadPart]:
    """Read a scanned or unmapped `page` by rendering it, and otherwise the pictures beside its `text`.

    If `cache_path` is empty, only report them as unread.
    """
    text_length = len(text.strip())
    is_scan = text_length < _MAX_SCAN_TEXT_LENGTH and _is_image_only(page, has_text=bool(text_length))
    runs = [] if is_scan else _find_unmapped_runs(text_page)
    bands = _select_bands(page, text_page, runs) if cache_path else []
    if is_scan or runs:
        yield from (
            _read_rendered(page, bands, location, cache_path) if cache_path else [UnreadPart("image_only")]
        )
        if cache_path and not is_scan and (glyph_text := _decode_absent_font(text_page)):
            # The rendering shows a substitute font's glyphs, and the decoding is only an assumption.
            yield Part(glyph_text, location, visible=False)
            yield UnreadPart("image_only")
        if not bands:
            return
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        if is_icon_size(*picture.get_px_size()):
            continue
        # Text over a picture makes it a background, or a scan that has been recognized already.
        if len(text_page.get_text_bounded(*picture.get_bounds())) < _MAX_SCAN_TEXT_LENGTH or picture.level:
            from campuscrawl.reading.ocr.pictures import read_picture

            for event in read_picture(_extract_bitmap(picture), cache_path, f"{location} > picture"):
                yield event
                if not cache_path:
                    return


def _extract_bitmap(picture: pdfium.PdfImage) -> "Image":
    """Return `picture` at its own resolution, with its mask and transformation applied."""
    bitmap: Image = picture.get_bitmap(render=True).to_pil()
    return bitmap


def _read_rendered(
    page: pdfium.PdfPage, bands: list[Band], location: str, cache_path: str
) -> Iterator[Part | UnreadPart]:
    """Read the `bands` of `page`, or all of it if there are none."""
    from campuscrawl.reading.ocr.pictures import read_picture

    width, height = page.get_size()
    # A scanner may declare any page size, so a small page is rendered at the resolution of an A4 page.
    pixel_count = min(max(width * height, 595 * 842) * _RENDER_SCALE**2, _MAX_RENDER_PIXELS)
    image = page.render((pixel_count / (width * height)) ** 0.5).to_pil()
    if bands:
        image = _stack_bands(image, bands)
    # A picture that PDFium cannot decode leaves the page one color.
    yield from [UnreadPart("image_only")] if image.getcolors(1) else read_picture(image, cache_path, location)


def _select_bands(page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, runs: list[range]) -> list[Band]:
    """Return the bands of `page` that hold `runs` and their labels; none if the whole page must be read."""
    if page.get_rotation() or sum(map(len, runs)) > text_page.count_chars() * _MAX_BAND_GLYPH_RATIO:
        return []
    _, page_bottom, _, page_top = page.get_bbox()
    bands: list[Band] = []
    extents = ([y for index in run for y in text_page.get_charbox(index)[1::2]] for run in runs)
    for top, bottom in sorted(((max(ys), min(ys)) for ys in extents), reverse=True):
        start = max(0, (page_top - top - _BAND_MARGIN_ABOVE) / (page_top - page_bottom))
        end = min(1, (page_top - bottom + _BAND_MARGIN_BELOW) / (page_top - page_bottom))
        if bands and start <= bands[-1][1]:
            bands[-1] = bands[-1][0], max(end, bands[-1][1])
        elif start < end:
            bands.append((start, end))
    return bands


def _stack_bands(image: "Image", bands: list[Band]) -> "Image":
    import numpy as np
    from PIL.Image import fromarray

    pixels = np.asarray(image)
    strips = [pixels[int(start * image.height) : int(end * image.height) + 1] for start, end in bands]
    return fromarray(np.concatenate(strips))


def _decode_absent_font(text_page: pdfium.PdfTextPage) -> str:
    """Decode the unmapped glyphs of fonts that are not embedded, assuming the standard TrueType order."""
    characters = []
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(text_page, index)
        if raw.FPDFText_HasUnicodeMapError(text_page, index) == 1:
            font = raw.FPDFTextObj_GetFont(raw.FPDFText_GetTextObject(text_page, index))
            if raw.FPDFFont_GetIsEmbedded(font) == 0:
                characters.append(chr(code + 29) if 3 <= code <= 97 else " ")
        elif characters and raw.FPDFText_IsGenerated(text_page, index) == 1:
            characters.append("\n" if chr(code) in "\r\n" else " ")
    return "".join(characters).strip()


def _is_image_only(page: pdfium.PdfPage, *, has_text: bool) -> bool:
    image_area = path_count = 0
    for page_object in page.get_objects():
        if page_object.type == raw.FPDF_PAGEOBJ_IMAGE:
            if not has_text:
                return True
            left, bottom, right, top = page_object.get_bounds()
            image_area += (right - left) * (top - bottom)
        path_count += page_object.type == raw.FPDF_PAGEOBJ_PATH
    width, height = page.get_size()
    return bool(image_area > width * height / 3 if has_text else path_count >= _MIN_OUTLINE_PATHS)


def _find_unmapped_runs(text_page: pdfium.PdfTextPage) -> list[range]:
    """Return the indexes of each run of glyphs whose characters are unknown, ignoring generated spaces."""
    handle, count = text_page.raw, text_page.count_chars()
    probes = range(0, count, _MIN_UNMAPPED_RUN - 1)
    if not any(raw.FPDFText_HasUnicodeMapError(handle, index) == 1 for index in probes):
        return []
    glyphs = [index for index in range(count) if raw.FPDFText_IsGenerated(handle, index) != 1]
    codes = {
        index: raw.FPDFText_GetUnicode(handle, index)
        for index in glyphs
        if raw.FPDFText_HasUnicodeMapError(handle, index) == 1
    }
    if _is_ascii_encoded(list(codes.values())):
        codes = {index: code for index, code in codes.items() if not 32 <= code < 127}
    runs = (list(run) for is_unknown, run in groupby(glyphs, codes.__contains__) if is_unknown)
    return [
        range(run[0], run[-1] + 1)
        for run in runs
        if len(run) == len(glyphs)
        or (len(run) >= _MIN_UNMAPPED_RUN and len({codes[index] for index in run}) >= _MIN_DISTINCT_GLYPHS)
    ]


def _is_ascii_encoded(codes: list[int]) -> bool:
    """Return whether `codes` read as Latin words. TeX's bitmap fonts have no mapping, but use ASCII."""
    letters = [chr(code) for code in codes if ord("a") <= code <= ord("z")]
    vowel_count = sum(letter in "aeiou" for letter in letters)
    capital_count = sum(ord("A") <= code <= ord("Z") for code in codes)
    has_words = len(letters) > max(20, len(codes) / 4, 3 * capital_count)
    return has_words and 0.28 < vowel_count / len(letters) < 0.5
