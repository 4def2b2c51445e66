"""HTTP through the user's proxies, with passing faults tried again."""

import contextlib
import hashlib
import http.client
import os
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from harness import __version__
from harness.base import limits
from harness.base.errors import ToolchainError, UsageError
from harness.toolchains import store
from harness.toolchains.dist.tarball import Tarball, package_of, parse_checksum

T = TypeVar("T")

_RETRIES = "HARNESS_DOWNLOAD_RETRIES"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30.0
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
# Object stores say "forbidden" of a file that they lack.
ABSENT_STATUSES = (403, 404, 410)


class Refused(ToolchainError):
    """The server's answer was clear, and it was no."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class _Passing(Exception):
    """A fault that may be gone at the next try."""


def checked_text(url: str) -> bytes:
    """A small file. It and its checksum disagree for a moment while a nightly is published."""

    def attempt() -> bytes:
        content = _read(url)
        if expected := _checksum(url):
            _compare(hashlib.sha256(content).hexdigest(), expected)
        else:
            store.announce(f"{shown(url)} has no checksum beside it")
        return content

    return _retrying(url, attempt)


def exists(url: str) -> bool:
    def attempt() -> bool:
        with _opened(url):
            return True

    try:
        return _retrying(url, attempt)
    except Refused as refusal:
        if refusal.code in ABSENT_STATUSES:
            return False
        raise


def tarball(url: str, into: Path, sha256: str | None = None) -> Tarball:
    """Checked against `sha256`, or else against the checksum beside it, if there is one."""
    path = into / url.rpartition("/")[2]

    def attempt() -> Tarball:
        digest = hashlib.sha256()
        with (
            _opened(url) as response,
            path.open("wb") as file,
            store.progress(f"downloading {package_of(path)}") as advance,
        ):
            total = response.length
            for chunk in _chunks(response, limits.TARBALL_BYTES):
                digest.update(chunk)
                file.write(chunk)
                advance(file.tell(), total)
        if expected := sha256 or _checksum(url):
            _compare(digest.hexdigest(), expected)
        return Tarball(path, shown(url), digest.hexdigest(), verified=bool(expected))

    return _retrying(url, attempt)


def shown(url: str) -> str:
    """Without a mirror's password."""
    return re.sub(r"(?<=://)[^/]*@", "", url)


def _retrying(url: str, attempt: Callable[[], T]) -> T:
    chosen = os.environ.get(_RETRIES) or str(limits.DOWNLOAD_RETRIES)
    if not re.fullmatch("[0-9]{1,2}", chosen):
        raise UsageError(f"{_RETRIES} is `{chosen}`; give a whole number from 0 to 99")
    failures = 0
    while True:
        try:
            return attempt()
        except _Passing as fault:
            if failures == int(chosen):
                tries = f" in {failures + 1} tries" if failures else ""
                raise ToolchainError(f"cannot download {shown(url)}{tries}: {fault}") from None
            pause = min(_FIRST_PAUSE_SECONDS * 2**failures, _LONGEST_PAUSE_SECONDS)
            store.announce(f"{shown(url)}: {fault}; trying again in {pause:g} s")
            time.sleep(pause)
            failures += 1


def _read(url: str) -> bytes:
    with _opened(url) as response:
        return b"".join(_chunks(response, limits.MANIFEST_BYTES))


def _checksum(url: str) -> str | None:
    try:
        return parse_checksum(_read(f"{url}.sha256"), f"{shown(url)}.sha256")
    except Refused as refusal:
        if refusal.code in ABSENT_STATUSES:
            return None
        raise


def _compare(actual: str, expected: str) -> None:
    if actual != expected:
        raise _Passing(f"wrong checksum: its SHA-256 is {actual}, but {expected} was published")


def _opened(url: str) -> http.client.HTTPResponse:
    headers = {"User-Agent": f"autodiff-harness/{__version__}"}
    with _faults(url):
        request = urllib.request.Request(shown(url), headers=headers)
        if login := re.match(r"\w+://([^/]*)@", url):
            from base64 import b64encode
            from urllib.parse import unquote_to_bytes

            token = b64encode(unquote_to_bytes(login[1])).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        # A new opener, since the shared one reads the proxy variables only once.
        opener = urllib.request.build_opener()
        response: http.client.HTTPResponse = opener.open(request, timeout=limits.STALL_SECONDS)
        return response


def _chunks(response: http.client.HTTPResponse, limit: int) -> Iterator[bytes]:
    done, total = 0, response.length
    with _faults(response.url):
        while chunk := response.read(256 * limits.KIB):
            if (done := done + len(chunk)) > limit:
                raise ToolchainError(f"{response.url} is larger than {limits.in_units(limit)}")
            yield chunk
    if total is not None and done < total:
        raise _Passing(f"the download was cut after {done} of {total} bytes")


@contextlib.contextmanager
def _faults(url: str) -> Iterator[None]:
    """Sorts the network's errors into those that may pass and those that will not."""
    cannot = f"cannot download {shown(url)}"
    try:
        yield
    except urllib.error.HTTPError as error:
        error.close()
        answer = f"the server answered {error.code} {error.reason}"
        if error.code in _PASSING_STATUSES:
            raise _Passing(answer) from None
        raise Refused(f"{cannot}: {answer}", error.code) from None
    except (http.client.InvalidURL, ValueError) as error:
        raise ToolchainError(f"{cannot}: {error}") from None
    except (OSError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise ToolchainError(
                f"{cannot}: its certificate is not trusted ({cause.verify_message})\n"
                "SSL_CERT_FILE names the authorities to trust."
            ) from None
        raise _Passing(getattr(cause, "strerror", None) or str(cause)) from None
