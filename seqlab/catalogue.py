"""The names that a user can choose from."""

from seqlab.arch.checks import known
from seqlab.arch.initialise import INITS
from seqlab.architectures import ARCHITECTURES
from seqlab.settings.resolve import all_settings
from seqlab.settings.task_loading import BUILT_IN, TASKS
from seqlab.study.file import STUDIES, load_study


def _with_owners(key: str, description: str) -> str:
    owners = [name for name, architecture in ARCHITECTURES.items() if key in architecture.setting_descriptions()]
    return f"{description} ({', '.join(owners)})" if 0 < len(owners) <= len(ARCHITECTURES) / 3 else description


def catalogue(section: str | None) -> dict[str, dict[str, str]]:
    sections = {
        "architectures": {name: entry.summary for name, entry in ARCHITECTURES.items()},
        "tasks": BUILT_IN,
        "corpora": {name: summary for name, summary in TASKS.items() if name not in BUILT_IN},
        "studies": {name: load_study(name).summary for name in STUDIES},
    }
    if section is None:
        return sections
    sections["settings"] = {key: _with_owners(key, text) for key, text in all_settings().items()}
    sections["inits"] = INITS
    return {section: sections[known(section, sections, "section")]}
