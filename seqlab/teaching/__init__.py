"""The course: its lessons, and what they use to show code, to draw, and to check homework."""

from seqlab.teaching.homework import check
from seqlab.teaching.pictures import draw_layers, draw_matrix, draw_unrolled, draw_window
from seqlab.teaching.showing import Source, draw

__all__ = ["Source", "check", "draw", "draw_layers", "draw_matrix", "draw_unrolled", "draw_window"]
