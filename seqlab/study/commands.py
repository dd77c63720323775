"""The steps of `compare` and `report`, shared by the command line and the Python functions."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from seqlab.arch.checks import positive
from seqlab.folder import OutputFolder
from seqlab.reports import REPORT_FILES, REPORT_FOLDERS
from seqlab.reports.document import Document, Table
from seqlab.reports.results import Results
from seqlab.study.conduct import conduct
from seqlab.study.contests import make_contests
from seqlab.study.file import Study, load_study, study_of_data
from seqlab.study.store import MANIFEST


def choose_study(
    source: str | Path | Mapping[str, Any] | None,
    out: str | Path | None,
    data: str | Path | None,
    settings: dict[str, Any],
) -> tuple[Study, Path]:
    if source is not None and data is not None:
        raise ValueError("give a study or a data file, not both; a study names its files with `data`")
    study = load_study("default" if source is None else source) if data is None else study_of_data(Path(data), settings)
    study = study.overridden(settings)
    return study, Path("results", Path(study.name).name) if out is None else Path(out)


def run_study(study: Study, out: Path, workers: int | None, address: str | None) -> Results:
    if workers is not None:
        positive(workers=workers)
    contests = make_contests(study)
    with OutputFolder(out).locked():
        conduct(study, contests, out, workers, address)
        return _write_report(_load([out]), out)


def report_again(folders: Iterable[str | Path], out: str | Path | None) -> tuple[Results, Path]:
    sources = list(dict.fromkeys(map(Path, folders)))
    if not sources:
        raise ValueError("name at least one results folder")
    target = Path(out) if out is not None else sources[0] if len(sources) == 1 else Path("results", "combined")
    if [target.resolve()] != [source.resolve() for source in sources]:
        check_unclaimed(target)
    results = None if (target / MANIFEST).exists() else _load(sources)  # so that a mistake makes no folder
    with OutputFolder(target).locked():
        return _write_report(results or _load(sources), target), target


def asv_folder(folder: Path) -> Path | None:
    return next((path for path in (folder, folder / "results") if (path / "benchmarks.json").is_file()), None)


def report_asv(folder: Path, out: Path | None) -> tuple[list[Table], Path]:
    from seqlab.reports.asv import asv_document

    document, target = asv_document(folder), out or Path("results", "asv")
    check_unclaimed(target)
    write_document(document, target, {})
    return [table for section in document.sections for table in section.tables], target


def check_unclaimed(out: Path) -> None:
    if (out / MANIFEST).exists():
        raise FileExistsError(f"{out} holds a study's own report; choose another --out")
    OutputFolder(out).check_free(REPORT_FILES)


def write_document(document: Document, out: Path, more: dict[str, bytes]) -> None:
    from seqlab.reports.files import document_files

    with OutputFolder(out).locked():
        OutputFolder(out).write(document_files(document) | more, replacing=REPORT_FOLDERS)


# pandas and matplotlib take a second to import, which the first runs need not wait for.
def _load(sources: list[Path]) -> Results:
    from seqlab.study.loading import load_results

    return load_results(sources)


def _write_report(results: Results, target: Path) -> Results:
    from seqlab.reports.files import report_files

    OutputFolder(target).write(report_files(results), replacing=REPORT_FOLDERS)
    return results
