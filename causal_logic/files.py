"""Writing a user's file."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from causal_logic.errors import CausalLogicError


def write_whole(path: Path, content: str | bytes) -> None:
    """Write all of `content` or leave the file as it was."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise CausalLogicError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()
