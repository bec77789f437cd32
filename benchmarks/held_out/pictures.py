"""Draw tables and forms as screenshots, scans and photographs, alone or inside a document."""

import random
from io import BytesIO
from pathlib import Path

import docx
import openpyxl
import pptx
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from benchmarks.held_out.writers import ORGANIZATIONS

FONT_INDEXES = {"en": 0, "ko": 1, "zh": 2}
STYLES = ("screenshot", "scan", "rotated", "stamped", "photographed")
STAMP_TEXTS = {"zh": "业务专用章", "ko": "하늘대직인", "en": "RECEIVED"}


def draw_picture(
    texts: list[str], rows: list[list[str]], language: str, style: str, rng: random.Random
) -> Image.Image:
    """Draw a letter from `texts` (title, introduction, closing line) and `rows`.

    Rows of one cell are lines of text; any others are a table.
    """
    is_screenshot = style == "screenshot"
    size = rng.randint(14, 20) if is_screenshot else rng.randint(25, 33)
    family = "Sans" if is_screenshot else rng.choice(["Serif", "Sans"])
    font_path = f"/usr/share/fonts/opentype/noto/Noto{family}CJK-Regular.ttc"
    font = ImageFont.truetype(font_path, size, index=FONT_INDEXES[language])
    widths = [int(max(map(font.getlength, column))) + 2 * size for column in zip(*rows, strict=True)]
    margin, row_height, has_grid = 3 * size, int(size * rng.uniform(1.8, 2.3)), rng.random() < 0.7
    width, bottom = max(sum(widths), 28 * size) + 2 * margin, 10 * size + len(rows) * row_height
    image = Image.new("RGB", (width, bottom + 8 * size), "white")
    draw = ImageDraw.Draw(image)
    title, introduction, closing_line = texts
    if is_screenshot:
        draw.rectangle((0, 0, width, 3 * size), fill="#1d6b52")
    else:
        draw.line((margin, 3 * size, width - margin, 3 * size), fill="#b02020", width=3)
    draw.text(
        (margin, 2 * size), ORGANIZATIONS[language], "white" if is_screenshot else "#b02020", font, "lm"
    )
    draw.text((width / 2, 5.5 * size), title, "black", font.font_variant(size=int(size * 1.3)), "mm")
    draw.text((margin, 8.3 * size), introduction, "#202020", font, "lm")
    for row_index, row in enumerate(rows):
        left, top = margin, 10 * size + row_index * row_height
        for cell, cell_width in zip(row, widths, strict=True):
            box = (left, top, left + cell_width, top + row_height)
            if len(row) > 1 and is_screenshot:
                draw.rectangle(box, "white" if row_index % 2 else "#edf2f0", "#cfd6d3")
            elif len(row) > 1 and has_grid:
                draw.rectangle(box, outline="#303030", width=2)
            elif len(row) > 1 and row_index in (0, len(rows) - 1):
                draw.line((left, box[3], *box[2:]), "#303030", 2)
            draw.text((left + size, top + row_height / 2), cell, "#202020", font, "lm")
            left += cell_width
    draw.text((width - margin, bottom + 2 * size), closing_line, "#202020", font, "rm")
    if style == "stamped":
        center = (margin + sum(widths) - rng.randint(3, 7) * size, bottom + size // 2)
        image = ImageChops.multiply(image, draw_stamp(image.size, center, language, font, rng))
    return image if is_screenshot else degrade_picture(image, style, rng)


def draw_stamp(
    image_size: tuple[int, int],
    center: tuple[int, int],
    language: str,
    font: ImageFont.FreeTypeFont,
    rng: random.Random,
) -> Image.Image:
    """Return a white image with a round Chinese, square Korean or oblong English stamp at `center`."""
    stamp = Image.new("RGB", image_size, "white")
    draw = ImageDraw.Draw(stamp)
    color = "#6078d0" if language == "en" else "#e85a55"
    (x, y), half_width = center, 3.3 * font.size
    half_height = half_width / 2 if language == "en" else half_width
    draw_outline = draw.ellipse if language == "zh" else draw.rectangle
    draw_outline((x - half_width, y - half_height, x + half_width, y + half_height), outline=color, width=4)
    draw.text(center, STAMP_TEXTS[language], color, font, "mm")
    return stamp.rotate(rng.uniform(-18, 18), Image.Resampling.BICUBIC, center=center, fillcolor="white")


def degrade_picture(image: Image.Image, style: str, rng: random.Random) -> Image.Image:
    """Add the skew, noise and blur of a scanner, or the perspective and shading of a camera."""
    width, height = image.size
    if style == "photographed":
        x1, y1, x2, y2 = (rng.uniform(10, 60) for _ in range(4))
        corners = (-x1, -y1, -10, height + y2, width + 15, height + 20, width + x2, -15)
        image = image.transform(
            image.size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, fillcolor="#4b5560"
        )
        shading = Image.linear_gradient("L").resize(image.size).point(lambda level: 240 - level // 4)
        image = ImageChops.multiply(image, shading.convert("RGB"))
    angle = rng.uniform(-1.5, 1.5) + (rng.choice([90, 180, 270]) if style == "rotated" else 0)
    image = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    noise = Image.frombytes("L", image.size, rng.randbytes(image.width * image.height)).convert("RGB")
    return Image.blend(image, noise, 0.08).filter(ImageFilter.GaussianBlur(0.7))


def write_picture(path: Path, image: Image.Image) -> None:
    """Save `image`, inside a document if `path`'s suffix names one."""
    stream = BytesIO()
    image.save(stream, "JPEG", quality=85)
    stream.seek(0)
    match path.suffix:
        case ".docx":
            document = docx.Document()
            document.add_paragraph("Appendix 2")
            document.add_picture(stream, width=docx.shared.Inches(6))
            document.save(path)
        case ".xlsx":
            workbook = openpyxl.Workbook()
            workbook.active["A1"] = "Original on file"
            workbook.active.add_image(openpyxl.drawing.image.Image(stream), "A3")
            workbook.save(path)
        case ".pptx":
            presentation = pptx.Presentation()
            slide = presentation.slides.add_slide(presentation.slide_layouts[6])
            slide.shapes.add_picture(stream, 0, 0, width=pptx.util.Inches(8))
            presentation.save(path)
        case _:
            image.save(path, quality=80, resolution=200)
