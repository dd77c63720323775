"""Real text with no download: the Python manual that ships in the standard library. It varies with the version."""

from pydoc_data.topics import topics


def manual_text() -> str:
    return "\n".join(topics[name] for name in sorted(topics))
