"""Fonts for text that matplotlib's own cannot draw, such as Chinese."""

import sys
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

USUAL = "DejaVu Sans"


@cache
def _characters(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except (OSError, RuntimeError):  # such as a font of pictures
        return frozenset()


@cache
def _family_with(character: str) -> str | None:
    fonts = sorted(
        font_manager.fontManager.ttflist,
        key=lambda font: (
            font.name != USUAL,
            font.style != "normal",
            font.weight != 400,
            "Sans" not in font.name,
            font.name,
        ),
    )
    for font in fonts:
        if not font.name.startswith("Last Resort") and ord(character) in _characters(font.fname):
            return font.name
    print(f"No font on this machine has {character!r}; install one, such as Noto, to see it drawn.", file=sys.stderr)
    return None


def families_for(text: str) -> list[str]:
    found = (_family_with(character) for character in text if not character.isascii())
    return list(dict.fromkeys([USUAL, *filter(None, found)]))


def add_fonts(figure: Figure) -> None:
    for text in figure.findobj(Text):
        if len(families := families_for(text.get_text())) > 1:
            text.set_fontfamily(families)
