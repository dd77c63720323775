"""The records that ship with seqlab: all the runs of a built-in study, so that a new column can join them."""

import lzma
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from seqlab.errors import InputError
from seqlab.options import FILES
from seqlab.reports.results import Results, setting_text
from seqlab.reports.text import listed, verb
from seqlab.run.record import UsedSettings
from seqlab.settings.resolve import without
from seqlab.study.entries import Entry
from seqlab.study.file import Study
from seqlab.study.job import Job
from seqlab.study.protocol import run_entry
from seqlab.study.store import MANIFEST, Manifest, RunStore, StoredRun, job_key, read_stored

SUFFIX = ".json.xz"
RECORDS = {
    file.name.removesuffix(SUFFIX): file
    for file in sorted(files("seqlab").joinpath("records").iterdir(), key=str)
    if file.name.endswith(SUFFIX)
}


class Replayed(NamedTuple):
    """A job that the study asks for, and the recorded run that answers it."""

    round: int
    job: Job
    run: StoredRun


class StudyRecord(BaseModel):
    commit: str
    manifest: Manifest
    runs: dict[str, StoredRun]

    @classmethod
    def of_folder(cls, folder: Path, commit: str) -> "StudyRecord":
        manifest = read_stored(folder / MANIFEST, Manifest)
        store = RunStore(folder)
        return cls(commit=commit, manifest=manifest, runs={run.key: store.read(run.key) for run in manifest.runs})

    @classmethod
    def named(cls, name: str) -> "StudyRecord":
        return cls.model_validate_json(lzma.decompress(RECORDS[name].read_bytes()))

    def packed(self) -> bytes:
        return lzma.compress(self.model_dump_json().encode())

    def results(self) -> Results:
        from seqlab.study.loading import merged

        with tempfile.TemporaryDirectory() as folder:
            (store := RunStore(Path(folder))).folder.mkdir()
            for key, run in self.runs.items():
                store.path(key).write_text(run.model_dump_json(), "utf-8")
            return merged([(Path(folder), self.manifest)])

    def replay(self, entry: Entry, study: Study) -> Iterator[Replayed]:
        """Follow the entry's own protocol, answering each job from the record, which must have just those jobs."""
        listed_runs = [run for run in self.manifest.runs if (run.label, run.task) == (entry.label, entry.row)]
        waiting = [self.runs[run.key] for run in listed_runs]
        answered: dict[str, StoredRun] = {}
        for round in range(1, min(study.most_rounds, max((run.round for run in listed_runs), default=1)) + 1):
            protocol = run_entry(entry, study, round)
            jobs = next(protocol)
            while jobs:
                for job in (job for job in jobs if job_key(job) not in answered):
                    if reason := _misfit(job, waiting[0] if waiting else None):
                        raise InputError(
                            f"the record of {entry.label} on {entry.row} does not fit this study: {reason}"
                        )
                    answered[job_key(job)] = waiting.pop(0)
                    yield Replayed(round, job, answered[job_key(job)])
                try:
                    jobs = protocol.send([answered[job_key(job)].record for job in jobs])
                except StopIteration:
                    break


def _misfit(job: Job, run: StoredRun | None) -> str:
    if run is None:
        return "it has no such run"
    if job.settings.task.checksum != run.record.checksum:
        return "it was made on other data"
    wanted = UsedSettings.model_validate_json(UsedSettings(**job.settings.used()).model_dump_json()).model_dump()
    recorded = run.record.settings.model_dump()
    differing = [key for key in without(wanted | recorded, FILES) if wanted.get(key) != recorded.get(key)]
    if "seed" in differing:
        return "its seeds or its tuning were others"
    return f"it has {listed(setting_text(key, recorded.get(key)) for key in differing)}" if differing else ""


def recorded_entries(study: Study, entries: list[Entry]) -> tuple[dict[tuple[str, str], list[Replayed]], list[str]]:
    """For each label and row that the record serves, its runs; and a note for the report that says so."""
    if study.source is None or study.source.path or study.name not in RECORDS:
        raise InputError(f"--published needs a built-in study with a record: {listed(RECORDS, 'or')}")
    if study.pilot:
        raise InputError("a pilot cannot use the records, which hold test scores")
    record = StudyRecord.named(study.name)
    added = [entry.label for entry in entries if entry.label not in record.manifest.labels]
    found = {(e.label, e.row): list(record.replay(e, study)) for e in entries if e.label not in added}
    recorded = listed(dict.fromkeys(label for label, _ in found)) if found else "no column"
    note = f"The scores of {recorded} were recorded at commit {record.commit}, on {record.manifest.machine['machine']}."
    trained = f" Only {verb(list(dict.fromkeys(added)), 'was', 'were')} trained here." if added else ""
    return found, [f"{note}{trained} All the speeds were timed here."]
