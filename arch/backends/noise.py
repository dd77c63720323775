"""Random numbers as a hash of their position, so that every back end draws the same ones, in any order."""

from typing import Any

from numpy import float32, uint32


def noise_at(position: Any, seed: Any) -> Any:
    """Uniform in [0, 1), from unsigned 32-bit integers. The mixing is MurmurHash3's finaliser."""
    bits = uint32(uint32(position * uint32(0x9E3779B9)) ^ seed)
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return float32(bits >> uint32(8)) * float32(2.0**-24)
