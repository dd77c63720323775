"""The names that a user can choose from."""

from seqlab.arch.checks import known
from seqlab.arch.initialise import INITS
from seqlab.models import ARCHITECTURES
from seqlab.settings import Settings
from seqlab.study.file import STUDIES, load_study
from seqlab.tasks import BUILT_IN, TASKS


def catalogue(section: str | None) -> dict[str, dict[str, str]]:
    sections = {
        "architectures": {name: entry.summary for name, entry in ARCHITECTURES.items()},
        "tasks": BUILT_IN,
        "corpora": {name: summary for name, summary in TASKS.items() if name not in BUILT_IN},
        "studies": {name: load_study(name).summary for name in STUDIES},
    }
    if section is None:
        return sections
    sections["settings"] = {
        name: field.description for name, field in Settings.model_fields.items() if field.description
    }
    sections["inits"] = INITS
    return {section: sections[known(section, sections, "section")]}
