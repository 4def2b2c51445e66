"""Reading files as people save them, and writing files whole or not at all."""

import codecs
import contextlib
import os
import stat
from pathlib import Path

from harness.base import limits
from harness.base.errors import FileError


def read_bytes(path: Path, limit: int = limits.TEST_BYTES) -> bytes:
    try:
        # Opening a pipe would wait for a writer.
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(path, None, "not a regular file")
        with path.open("rb") as file:
            data = file.read(min(os.fstat(file.fileno()).st_size, limit) + 1)
    except OSError as error:
        raise FileError(path, None, f"cannot read it: {error.strerror}") from None
    if len(data) > limit:
        raise FileError(path, None, f"larger than the limit of {limits.in_units(limit)}")
    return data


def read_text(path: Path, limit: int = limits.TEST_BYTES) -> str:
    """The file's text, without a byte-order mark and with LF line ends."""
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: Path) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise FileError(path, 1, "the file is UTF-16; save it as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8)
    # A test of rustc's lexer may hold a few NULs.
    if data.count(b"\0") * 20 > len(data):
        raise _binary(data, path)
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        if b"\0" in data:
            raise _binary(data, path) from None
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{data[error.start]:02x} is not UTF-8; save the file as UTF-8"
        raise FileError(path, line, cause) from None
    if "\r" in text and "\n" not in text:
        raise FileError(path, 1, "lines end in CR alone; save the file with LF or CRLF")
    return text.replace("\r\n", "\n")


def _binary(data: bytes, path: Path) -> FileError:
    return FileError(path, data.count(b"\n", 0, data.index(0)) + 1, "a binary file, not text")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replaces `path` in one step, keeping its permissions. Raises OSError, naming `path`."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # /dev/stdout or a pipe: there is nothing to replace
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        with contextlib.suppress(FileNotFoundError):
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def cache_dir() -> Path:
    """Where toolchains, build folders and cached results live."""
    if chosen := os.environ.get("HARNESS_CACHE_DIR"):
        return Path(chosen).absolute()
    from platformdirs import user_cache_path

    return user_cache_path("autodiff-harness")
