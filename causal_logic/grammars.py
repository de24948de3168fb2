"""Loading the Lark grammars in grammar/."""

from __future__ import annotations

import io
import pickle
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import lark

from causal_logic.errors import CausalLogicError
from causal_logic.files import write_whole

_PACKAGE = Path(__file__).parent


def load_parser(name: str, **options: Any) -> lark.Lark:
    """An LALR parser for grammar/NAME.lark, made with Lark's `options`, which must pickle. Keep the parser.

    The tables are kept beside the package's bytecode and trusted as that is. Lark's own default, the shared
    temporary folder, would let another user plant a pickle.
    """
    folder = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent / "grammar"
    grammar = (folder / f"{name}.lark").read_text(encoding="utf-8")
    version = zlib.crc32(pickle.dumps((grammar, options, lark.__version__)))
    tables = _PACKAGE / "__pycache__" / f"{name}.{sys.implementation.cache_tag}.{version:08x}.tables"
    with suppress(Exception), tables.open("rb") as file:  # if they are absent or damaged, they are made again
        return lark.Lark.load(file)
    parser, saved = lark.Lark(grammar, parser="lalr", **options), io.BytesIO()
    parser.save(saved)
    with suppress(OSError, CausalLogicError):  # the folder may be read-only
        tables.parent.mkdir(exist_ok=True)
        write_whole(tables, saved.getvalue())
    return parser
