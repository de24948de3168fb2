"""Reading a text file as people save it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from causal_logic import limits
from causal_logic.errors import SourceError

_OTHER_ENCODINGS = ["utf_16", "utf_16_le", "cp1252"]


def read_source(path: Path | str) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, made `clean`."""
    return clean(read_as_saved(path)[0])


def read_as_saved(path: Path | str) -> tuple[str, str]:
    """The text with its own line ends, and the name of its encoding."""
    try:
        limits.require_within(limits.SOURCE_BYTES, Path(path).stat().st_size, f"bytes in {path}")
        with open(path, "rb") as file:
            content = file.read(limits.SOURCE_BYTES + 1)  # a pipe has no size
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    limits.require_within(limits.SOURCE_BYTES, len(content), f"bytes in {path}")
    if read := decoded(content):
        return read
    raise SourceError(f"{path} is not a text file", hint="save it as UTF-8")


def decoded(content: bytes) -> tuple[str, str] | None:
    """The text and the name of its encoding, or None if it is not text. A UTF-8 byte order mark is kept."""
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):  # the usual case need not load the detector
            return content.decode(), "utf_8"
    import charset_normalizer

    best = charset_normalizer.from_bytes(content, cp_isolation=_OTHER_ENCODINGS, threshold=1).best()
    return None if best is None or "\0" in str(best) else (str(best), best.encoding)


def clean(text: str) -> str:
    """The text without a byte order mark, and with every line ending in "\\n"."""
    if not isinstance(text, str):
        raise SourceError(f"expected text, not a {type(text).__name__}", hint="load(path) reads a file")
    limits.require_within(limits.SOURCE_BYTES, len(text), "bytes of source text")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
