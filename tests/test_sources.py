import pytest

from causal_logic.sources import decoded


@pytest.mark.parametrize("text", ["a", "é", "x,y\nZürich,€5\n", "Ã b", "A ⊥ Y", "A → Y", "да", "谰辅"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_texts_are_read_and_saved_alike(text, encoding):
    content = text.encode(encoding, errors="replace")
    read, found = decoded(content)
    assert (read, read.encode(found)) == (content.decode(encoding), content)


def test_bytes_that_are_not_text():
    assert decoded("A -> Y".encode("utf-16-le")) is None
    assert decoded(b"")[0] == ""
