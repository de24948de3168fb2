from pathlib import Path

import pytest

import causal_logic as cl

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.cg"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_meets_its_expectations(path):
    model = cl.load(path)
    assert model.queries[-1].expect, "an example ends in an expectation"
    assert [(result.query, result.unmet) for result in model.run() if result.failed] == []
