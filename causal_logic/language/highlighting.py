"""A Pygments lexer. It asks the parser, so a variable called `model` is not shown as a keyword."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pygments import token as style
from pygments.lexer import Lexer

from causal_logic.errors import LimitError
from causal_logic.language.parser import sentences

_STYLES = {
    "KEYWORD": style.Keyword,
    "NAME": style.Name,
    "NUMBER": style.Number,
    "TEXT": style.String,
    "COMMENT": style.Comment.Single,
    "SIGN": style.Operator,
    "BAD": style.Error,
}


class CgLexer(Lexer):  # type: ignore[misc]
    name = "Causal logic"
    aliases = ("cg",)
    filenames = ("*.cg",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, object, str]]:
        position = 0
        with suppress(LimitError):
            for token in (token for sentence in sentences(text) for token in sentence.tokens if token.text):
                if position < token.start:
                    yield position, style.Whitespace, text[position : token.start]
                kind = style.Punctuation if token.text in ",;()[]{}" else _STYLES.get(token.type, style.Text)
                yield token.start, kind, token.text
                position = token.end
        if position < len(text):
            yield position, style.Text, text[position:]
