import re
import subprocess
import sys
from pathlib import Path

import causal_logic as cl

ROOT = Path(__file__).parent.parent


def test_public_names_are_typed_and_documented():
    typed = re.findall(r" as (\w+)", (ROOT / "causal_logic/__init__.pyi").read_text())
    assert sorted(typed) == cl.__all__
    reference = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in cl.__all__ if not getattr(cl, name) or f"`{name}" not in reference] == []


def test_a_graph_question_loads_nothing_heavy():
    script = (
        "import sys, causal_logic as cl\n"
        "print(cl.parse('A -> M -> Y; A <-> Y').query('identify E[Y(A=1)]').method)\n"
        "print(sorted({'numpy', 'networkx', 'sympy', 'rich', 'pyarrow', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["frontdoor", "[]"]
