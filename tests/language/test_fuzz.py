from contextlib import suppress

from hypothesis import given, settings

from causal_logic.errors import CausalLogicError
from causal_logic.language.formatting import format_source
from causal_logic.language.highlighting import CgLexer
from causal_logic.language.parsing import parse_query, parse_source
from causal_logic.question.notation import written_query
from causal_logic.question.program import Program
from causal_logic.question.statements import QueryStatement, only
from causal_logic.sources import clean
from tests.language.sources import PREAMBLE, STATEMENTS, any_sources


def survives(text):
    """Any text gives a result or an error of the package, and what is written back reads the same."""
    assert "".join(piece for _, _, piece in CgLexer().get_tokens_unprocessed(clean(text))) == clean(text)
    try:
        statements = parse_source(text)
    except CausalLogicError as error:
        assert str(error)
        return
    laid_out = format_source(text)
    assert parse_source(laid_out) == statements
    assert format_source(laid_out) == laid_out
    for query in only(QueryStatement, statements):
        assert parse_query(written_query(query)) == query
    with suppress(CausalLogicError):
        dict(Program(statements).study.models)


def test_the_seeds_are_sound():
    for statement in STATEMENTS:
        assert Program(parse_source(PREAMBLE + statement)).study.timeline
        survives(PREAMBLE + statement)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(any_sources)
def test_any_text_gives_a_result_or_an_error_of_the_package(text):
    survives(text)
