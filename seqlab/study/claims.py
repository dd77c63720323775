"""Whose a results folder is. One study never replaces another's report."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

from seqlab.errors import InputError
from seqlab.reports import KEPT_FILE, REPORT_FILES, REPORT_FOLDERS
from seqlab.study.file import Study, StudyOrigin
from seqlab.study.source_copy import FOLDER, STUDY_FILE
from seqlab.study.store import MANIFEST, Manifest, read_stored
from seqlab.system.folder import OutputFolder, relative_path


def source_in(out: Path, study: Study) -> StudyOrigin | None:
    """Where the study came from, as the folder `out` stores it."""
    source = study.source
    return source._replace(path=relative_path(Path(source.path), out)) if source and source.path else source


def _other_study(out: Path, study: Study) -> str | None:
    """Which other study the folder holds, if it holds one."""
    if not (out / MANIFEST).is_file():
        return None
    manifest = read_stored(out / MANIFEST, Manifest)
    ours = source_in(out, study)
    if manifest.name != study.name:
        return repr(manifest.name)
    if STUDY_FILE in (source.path for source in (ours, manifest.source) if source):  # the folder's own copy
        return None
    if manifest.source and ours and manifest.source.path != ours.path and manifest.source.checksum != ours.checksum:
        return os.path.normpath(out / manifest.source.path) if manifest.source.path else f"the built-in {study.name!r}"
    return None


def default_folder(study: Study) -> Path:
    """results/NAME; or if that is another study's of the same name, results/NAME-2 and so on."""
    name = Path(study.name).name
    folders = [Path("results", name)]
    folders += itertools.takewhile(Path.exists, (Path("results", f"{name}-{n}") for n in itertools.count(2)))
    for folder in folders:
        with suppress(InputError):  # `claim` deals with a damaged one
            if _other_study(folder, study):
                continue
        return folder
    return Path("results", f"{name}-{len(folders) + 1}")


def claim(out: Path, study: Study) -> None:
    """The caller holds the folder's lock."""
    folder = OutputFolder(out)
    try:
        other = _other_study(out, study)
    except InputError:
        if not folder.wrote(MANIFEST):
            folder.check_free([MANIFEST])
        folder.set_aside(f"{out / MANIFEST} is damaged", [MANIFEST, KEPT_FILE, FOLDER, *REPORT_FILES, *REPORT_FOLDERS])
        other = None
    if other:
        raise FileExistsError(f"{out} holds the results of {other}; choose another --out for {study.name!r}")
    folder.recover([KEPT_FILE, FOLDER, *REPORT_FILES, *REPORT_FOLDERS])
    folder.check_free(REPORT_FILES)
