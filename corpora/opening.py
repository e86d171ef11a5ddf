"""Opening users' files, whatever they are packed in: compression, an archive, or a folder of shards."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa

from ..support.errors import InputError

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".lz4": partial(pa.input_stream, compression="lz4"),
}
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowInvalid)
_NOT_DATA = re.compile(r"\.|(__macosx|_success|(_common)?_metadata|readme|licen[sc]e)(?![a-z])", re.IGNORECASE)


def plain_name(path: str | Path) -> Path:
    """The name in lower case and without its compression: corpus.jsonl for data/Corpus.JSONL.gz."""
    name = Path(Path(path).name.lower())
    return name.with_suffix("") if name.suffix in _DECOMPRESSORS else name


def suffix(path: str | Path) -> str:
    """The suffix that tells the format."""
    return plain_name(path).suffix


def holds_files(path: str | Path) -> bool:
    return Path(path).expanduser().is_dir() or str(path).lower().endswith(_ARCHIVES)


def files_in(path: str | Path) -> list[str | Path]:
    """The data files of a folder or an archive, by name; or the one file given. A member's path is data.zip/name."""
    if not holds_files(path):
        return [path]
    place = Path(path).expanduser()
    with _explained(path):
        if place.is_dir():
            names = [file.relative_to(place) for file in place.rglob("*") if file.is_file()]
        else:
            names = [name for name, _ in _members(place)]
    names = [name for name in names if not any(map(_NOT_DATA.match, name.parts))]
    if not names:
        raise InputError(f"{path} holds no files")
    return [Path(path, name) for name in sorted(names)]


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """A file or an archive's member, decompressed as its name says."""
    place = Path(path).expanduser()
    archive = next((up for up in place.parents if up.name.lower().endswith(_ARCHIVES) and up.is_file()), None)
    with _explained(path), ExitStack() as stack:
        members = stack.enter_context(closing(_members(archive))) if archive else [(place, partial(place.open, "rb"))]
        name = place.relative_to(archive) if archive else place
        if not (opener := next((opener for member, opener in members if member == name), None)):
            raise InputError(f"{archive} holds no file {name}")
        file = stack.enter_context(opener())
        decompress = _DECOMPRESSORS.get(place.suffix.lower())
        yield stack.enter_context(decompress(file)) if decompress else file


@contextmanager
def open_text(path: str | Path) -> Iterator[TextIO]:
    """UTF-8, with or without a BOM, and with any line ends."""
    with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding="utf-8-sig") as file:
        yield file


def _members(archive: Path) -> Generator[tuple[Path, Callable[[], Any]]]:
    """Each file's name, and a function that opens it."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            files = (member for member in zipped.infolist() if not member.is_dir())
            yield from ((Path(file.filename.lstrip("/")), partial(zipped.open, file)) for file in files)
    else:
        with tarfile.open(archive) as tar:
            yield from ((Path(file.name.lstrip("/")), partial(tar.extractfile, file)) for file in tar if file.isfile())


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        advice = "save it as UTF-8, or end its name as its format asks (such as .gz, .zip or .parquet)"
        raise InputError(f"{path} is not UTF-8 text: {advice}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged, cut off or not what its name says: {cause}") from None
