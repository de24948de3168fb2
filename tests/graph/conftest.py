import pytest

from causal_logic.graph import bits, reach


@pytest.fixture(params=["merging", "walking"])
def either_search(request, monkeypatch):
    """Small graphs take the search for few given nodes; this runs them through the other one too."""
    if request.param == "walking":
        monkeypatch.setattr(reach, "FEW_STOPS", -1)
        monkeypatch.setattr(bits, "FEW_STOPS", -1)
