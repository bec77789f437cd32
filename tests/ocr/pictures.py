"""Small pictures of made-up tables, drawn at run time."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

CJK_FONT = Path("/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc")
SSN_ROWS = [["Name", "SSN"], ["Mary Smith", "536-90-4172"], ["John Lee", "412-57-8836"]]


def format_rows(rows):
    return "\n".join("\t".join(row) for row in rows)


def draw_table(rows, font_size=18):
    is_ascii = format_rows(rows).isascii()
    font = ImageFont.load_default(font_size) if is_ascii else ImageFont.truetype(CJK_FONT, font_size)
    widths = [max(map(font.getlength, column)) + font_size for column in zip(*rows, strict=True)]
    height = font_size * 1.8
    image = Image.new("RGB", (int(sum(widths)) + 40, int(height * len(rows)) + 40), "white")
    draw = ImageDraw.Draw(image)
    for row_index, row in enumerate(rows):
        left, top = 20, 20 + row_index * height
        for text, width in zip(row, widths, strict=True):
            draw.rectangle([left, top, left + width, top + height], outline="gray")
            draw.text((left + font_size / 2, top + height / 2), text, "black", font, anchor="lm")
            left += width
    return image


def draw_photograph(seed=0):
    """Return smooth shapes with sensor noise, and no text."""
    generator = np.random.default_rng(seed)
    shapes = Image.fromarray(generator.integers(0, 256, (6, 8, 3), np.uint8)).resize(
        (400, 300), Image.BICUBIC
    )
    pixels = np.asarray(shapes.filter(ImageFilter.SHARPEN)) + generator.normal(0, 8, (300, 400, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def encode_image(image, file_format="PNG", **options):
    output = io.BytesIO()
    image.save(output, file_format, **options)
    return output.getvalue()
