"""The course: its lessons, and what they use to show code, to draw, and to check homework."""

from seqlab.teaching.homework import check
from seqlab.teaching.showing import Source, draw

__all__ = ["Source", "check", "draw"]
