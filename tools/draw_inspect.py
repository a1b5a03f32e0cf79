"""python tools/draw_inspect.py FILE PICTURE: draws what `evalue inspect --stats` prints on a terminal."""

import os
import pty
import subprocess
import sys

from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

COLUMNS, CELL, MARGIN = 80, (12, 23), 20


def terminal_output(*arguments):
    parent, child = pty.openpty()
    command = [sys.executable, "-m", "evalue_codec", *arguments]
    subprocess.run(command, stdout=child, env={"TERM": "xterm", "COLUMNS": str(COLUMNS)}, check=True)
    return os.read(parent, 1 << 16).decode().rstrip()


def draw(lines, path):
    size = (COLUMNS * CELL[0] + 2 * MARGIN, len(lines) * CELL[1] + 2 * MARGIN)
    pen = ImageDraw.Draw(picture := Image.new("RGB", size, tuple(MONOKAI.background_color)))
    fonts = [
        ImageFont.truetype(findfont(FontProperties(family="DejaVu Sans Mono", weight=w)), 20)
        for w in (400, 700)
    ]
    for row, line in enumerate(map(Text.from_ansi, lines)):
        for column, char in enumerate(line.plain):
            style = line.get_style_at_offset(Console(), column)
            colour = style.color.get_truecolor(MONOKAI) if style.color else MONOKAI.foreground_color
            place = (MARGIN + column * CELL[0], MARGIN + row * CELL[1])
            pen.text(place, char, "gray" if style.dim else tuple(colour), fonts[bool(style.bold)])
    picture.save(path, optimize=True)


if __name__ == "__main__":
    arguments = ["inspect", sys.argv[1], "--stats"]
    draw([f"$ evalue {' '.join(arguments)}", *terminal_output(*arguments).splitlines()], sys.argv[2])
