"""Read a model of format 2 as format 3."""

from typing import Any

from seqlab.arch.backends import Array


def model(old: dict[str, Any], weights: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    return _header(old), _weights(old["origin"], old["settings"]["arch"], weights)


def _header(old: dict[str, Any]) -> dict[str, Any]:
    """A forecaster gave only the value at its horizon, and read only values relative to the last."""
    if (old["codec"] or {}).get("kind") != "forecasting":
        return old
    return old | {"codec": old["codec"] | {"ahead": [old["settings"].get("horizon", 1)]}}


def _weights(origin: str, arch: str, old: dict[str, Array]) -> dict[str, Array]:
    """The deep-transition RNN had a body of its own, with no layers."""
    if origin != "built-in" or arch not in ("dts-rnn", "dots-rnn"):
        return old
    renamed = {f"body.{name}": f"body.l0.{name}" for name in "WUbV"}
    return {renamed.get(name, name): array for name, array in old.items()}
