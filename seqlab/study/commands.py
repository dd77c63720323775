"""The steps of `compare` and `report`, shared by the command line and the Python functions."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from seqlab.arch.checks import positive
from seqlab.errors import InputError
from seqlab.reports import KEPT_FILE, REPORT_FILES, REPORT_FOLDERS
from seqlab.reports.document import Document, Table
from seqlab.reports.results import Results
from seqlab.study.claims import claim, default_folder
from seqlab.study.file import Study, load_study, study_of_data
from seqlab.study.live import LiveTable
from seqlab.study.plan import plan
from seqlab.study.runner import Runner
from seqlab.study.source_copy import FOLDER, STUDY_FILE, SourceCopy
from seqlab.study.store import MANIFEST
from seqlab.study.workers import cluster_workers, local_workers
from seqlab.system.folder import DamagedLedgerError, OutputFolder
from seqlab.system.progress import tell


def choose_study(
    source: str | Path | Mapping[str, Any] | None,
    out: str | Path | None,
    *,
    data: str | Path | None,
    settings: Mapping[str, Any],
    added: Sequence[Any] = (),
) -> tuple[Study, Path]:
    if source is not None and data is not None:
        raise InputError("give a study or a data file, not both; a study names its files with `data`")
    given = {key: value for key, value in settings.items() if value is not None}
    study = load_study("default" if source is None else source) if data is None else study_of_data(Path(data), given)
    study = study.overridden(given).with_columns(added)
    return study, default_folder(study) if out is None else Path(out)


def run_study(study: Study, out: Path, *, workers: int | None, address: str | None, published: bool = False) -> Results:
    """`address` is a Dask scheduler's."""
    if workers is not None:
        positive(workers=workers)
        if address:
            raise InputError("workers would do nothing: the cluster has its own")
    entries = plan(study)
    folder = OutputFolder(out)
    largest = [settings for entry in entries for settings in entry.lags[-1].settings]
    for name, notes in {e.first.task.data: e.first.load_task().notes for e in entries if e.first.task.data}.items():
        tell(f"{name}:", *notes)
    with folder.locked():
        claim(out, study)
        runner = Runner(study, entries, out, LiveTable(), published)
        folder.check_free([KEPT_FILE] if runner.keeps_a_model else [])
        # Taken now, since the code may be edited while the study runs. A copy that is itself being run stays as it is.
        is_the_copy = study.source and Path(study.source.path).resolve() == (out / STUDY_FILE).resolve()
        source = {} if is_the_copy else SourceCopy(study).files
        folder.check_free(source)
        with cluster_workers(address, largest) if address else local_workers(workers, largest) as pool:
            manifest = runner.run(pool)
        model = {KEPT_FILE: runner.kept_model} if runner.kept_model else {}
        folder.write(model | source | {MANIFEST: manifest.model_dump_json().encode()}, ours_already=[MANIFEST])
        return _write_report(_load([out]), out)


def report_again(folders: Iterable[str | Path], out: str | Path | None) -> tuple[Results, Path]:
    sources = list(dict.fromkeys(map(Path, folders)))
    if not sources:
        raise InputError("name at least one results folder")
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

    document = asv_document(folder)
    target = out or Path("results", "asv")
    check_unclaimed(target)
    write_document(document, target, {})
    return [table for section in document.sections for table in section.tables], target


def check_unclaimed(out: Path) -> None:
    if (out / MANIFEST).exists():
        raise FileExistsError(f"{out} holds a study's own report; choose another --out")
    with suppress(DamagedLedgerError):  # writing recovers from that
        OutputFolder(out).check_free(REPORT_FILES)


def write_document(document: Document, out: Path, more: dict[str, bytes]) -> None:
    from seqlab.reports.files import document_files

    with OutputFolder(out).locked():
        OutputFolder(out).recover([*REPORT_FILES, *REPORT_FOLDERS, *more])
        OutputFolder(out).write(document_files(document) | more, replacing=REPORT_FOLDERS)


# pandas and matplotlib take a second to import, which the first runs need not wait for.
def _load(sources: list[Path]) -> Results:
    from seqlab.study.loading import load_results

    return load_results(sources)


def _write_report(results: Results, target: Path) -> Results:
    from seqlab.reports.files import report_files

    OutputFolder(target).recover([*REPORT_FILES, *REPORT_FOLDERS, FOLDER])
    OutputFolder(target).write(report_files(results), replacing=REPORT_FOLDERS)
    return results
