"""Write files whole or not at all, and never over one that seqlab did not write."""

import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from seqlab.errors import InputError
from seqlab.system.progress import tell

DRAFTS = ".seqlab-*.part"
LEDGER = ".written.json"  # file name → checksums of what seqlab put there


class DamagedLedgerError(InputError):
    pass


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFTS.replace("*", uuid.uuid4().hex))
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class OutputFolder:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; results need a folder")
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One command at a time writes a folder. The system lets go of the lock if that command is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            tell(f"Another seqlab command is writing {self.path}; waiting for it.")
            lock.acquire()
        try:
            for draft in (*self.path.glob(DRAFTS), *self.path.glob(f"*/{DRAFTS}")):
                draft.unlink()
            yield
        finally:
            lock.release()

    def _ledger(self) -> dict[str, list[str]]:
        path = self.path / LEDGER
        try:
            return TypeAdapter(dict[str, list[str]]).validate_json(path.read_bytes()) if path.exists() else {}
        except ValidationError:
            raise DamagedLedgerError(f"{path}, the list of what seqlab wrote there, is damaged") from None

    def wrote(self, name: str) -> bool:
        """Whether seqlab once wrote a file of this name, as far as can be told."""
        try:
            return name in self._ledger()
        except DamagedLedgerError:
            return True

    def recover(self, names: Iterable[str]) -> None:
        """Without its ledger, seqlab cannot tell its files from the user's, so any of these names are kept apart."""
        try:
            self._ledger()
        except DamagedLedgerError as error:
            self.set_aside(str(error), names)

    def set_aside(self, cause: str, names: Iterable[str]) -> None:
        folders = (self.path / f"set-aside-{number}" for number in itertools.count(1))
        aside = next(folder for folder in folders if not folder.exists())
        aside.mkdir()
        for name in (*names, LEDGER):
            if (self.path / name).exists():
                (self.path / name).rename(aside / name)
        tell(f"{cause}. The report's old files are now in {aside}, and new ones will be written.")

    def _is_ours(self, name: str, ledger: Mapping[str, list[str]]) -> bool:
        path = self.path / name
        return path.is_file() and _checksum(path.read_bytes()) in ledger.get(name, ())

    def check_free(self, names: Iterable[str]) -> None:
        ledger = self._ledger()
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name, ledger):
                why = "has been edited" if name in ledger else "was not written by seqlab"
                raise FileExistsError(f"{self.path / name} {why}, so it is left alone; move it or choose another --out")

    def write(
        self, files: Mapping[str, bytes], replacing: tuple[str, ...] = (), ours_already: Collection[str] = ()
    ) -> None:
        """Write `files`, and remove earlier ones of ours in the subfolders `replacing`."""
        self.check_free(name for name in files if name not in ours_already)
        ledger = self._ledger()
        new = {name: [_checksum(content)] for name, content in files.items()}
        # Both versions count as ours until the writing is over, in case it is cut short.
        self._keep(ledger | {name: ledger.get(name, []) + new[name] for name in new})
        for name, content in files.items():
            write_atomically(self.path / name, content)
        for folder in replacing:
            for path in (self.path / folder).glob("*"):
                if (name := f"{folder}/{path.name}") not in files and self._is_ours(name, ledger):
                    path.unlink()
                    del ledger[name]
        self._keep(ledger | new)

    def _keep(self, ledger: Mapping[str, list[str]]) -> None:
        write_atomically(self.path / LEDGER, json.dumps(ledger, indent=1).encode())


def relative_path(path: Path, folder: Path) -> str:
    """The path as a folder stores it, which still holds when a whole project is moved."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on Windows, there is no way from one drive to another
        return str(path)
