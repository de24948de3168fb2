import pytest
from click.testing import CliRunner
from pygments import token

from causal_logic.cli import main
from causal_logic.language.formatting import format_source
from causal_logic.language.highlighting import CgLexer

UNTIDY = """

  # A study\t
time k in 0 .. 5 ;; latent  H;
H->{ CD4 [ k - 1 ],Y }#why
A→B          # aligned



regime g ( t ) : A[k]=- t<-  1 ,
  # between
 B~bernoulli( 1-p )
{A,
B
  } -> C
dag {  X ->Y
   }
model Y~A*V+age ^ 2+A : L
estimate E[ Y( A[ .. k ] = -1 )-Y(g(2)) |L = 1 ]/P(Y(A = 1)=1) over x in 1 .. 3 with se = none expect - 1
""".replace("<-  1", "< -  1")
TIDY = """# A study
time k in 0..5; latent H
H -> {CD4[k-1], Y}    #why
A → B        # aligned

regime g(t): A[k] = -t < -1,
    # between
    B ~ bernoulli(1 - p)
{A,
    B
} -> C
dag {  X ->Y
   }
model Y ~ A * V + age^2 + A:L
estimate E[Y(A[..k]=-1) - Y(g(2)) | L=1] / P(Y(A=1) = 1) over x in 1..3 with se=none expect -1
"""


def test_the_one_style():
    assert format_source(UNTIDY) == TIDY
    assert format_source(TIDY) == TIDY


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_fmt_keeps_the_encoding_and_the_line_ends(tmp_path, encoding):
    file = tmp_path / "x.cg"
    file.write_bytes("Größe->Y\r\n".encode(encoding))
    assert CliRunner().invoke(main, ["fmt", "--check", str(file)]).exit_code == 1
    assert file.read_bytes() == "Größe->Y\r\n".encode(encoding)
    assert CliRunner().invoke(main, ["fmt", str(file)]).exit_code == 0
    assert file.read_bytes() == "Größe -> Y\r\n".encode(encoding)
    assert CliRunner().invoke(main, ["fmt", "--check", str(file)]).exit_code == 0


def test_fmt_leaves_a_faulty_file_alone_and_goes_on(tmp_path):
    bad, good = tmp_path / "bad.cg", tmp_path / "good.cg"
    bad.write_text("A->Y\nA ->-> Y\n")
    good.write_text("A->Y")
    result = CliRunner().invoke(main, ["fmt", str(bad), str(tmp_path / "absent.cg"), str(good)])
    assert (result.exit_code, bad.read_text(), good.read_text()) == (2, "A->Y\nA ->-> Y\n", "A -> Y\n")
    assert "bad.cg:2:5" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.cg", "good.cg"]


def test_the_lexer_tells_a_keyword_from_a_variable_of_that_name():
    styles = [style for style, text in CgLexer().get_tokens("model -> Y\nmodel Y ~ model") if text == "model"]
    assert styles == [token.Name, token.Keyword, token.Name]
