"""Loading the Lark grammars in grammar/."""

from __future__ import annotations

import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import lark

_PACKAGE = Path(__file__).parent


def load_parser(name: str, **options: Any) -> lark.Lark:
    """An LALR parser for grammar/NAME.lark, made with Lark's `options`. Call it once and keep the parser.

    The tables are kept beside the package's bytecode and trusted as that is. Lark's own default, the shared
    temporary folder, would let another user plant a pickle.
    """
    folder = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent / "grammar"
    grammar = (folder / f"{name}.lark").read_text(encoding="utf-8")
    version = zlib.crc32(f"{grammar}{lark.__version__}".encode())
    tables = _PACKAGE / "__pycache__" / f"{name}.{sys.implementation.cache_tag}.{version:08x}.tables"
    if os.access(tables, os.R_OK):
        return lark.Lark(grammar, parser="lalr", cache=str(tables), **options)
    with suppress(OSError):
        tables.parent.mkdir(exist_ok=True)
    draft = tables.with_suffix(f".{os.urandom(4).hex()}")  # renamed when whole, so no process reads half of it
    writable = os.access(tables.parent, os.W_OK)
    parser = lark.Lark(grammar, parser="lalr", cache=writable and str(draft), **options)
    with suppress(OSError):
        draft.replace(tables)
    return parser
