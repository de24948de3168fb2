import itertools
from fractions import Fraction

import numpy as np
import pytest

from causal_logic.identification.bounds.vertices import vertices


@pytest.mark.parametrize("seed", range(10))
def test_the_vertices_are_those_of_a_search_of_all_bases(seed):
    random = np.random.default_rng(seed)
    rows, limits = random.integers(-2, 3, (9, 3)), random.integers(0, 4, 9) / 2
    wanted = set()
    for basis in map(list, itertools.combinations(range(9), 3)):
        if abs(np.linalg.det(rows[basis])) > 0.5:
            point = np.linalg.solve(rows[basis], limits[basis])
            if (rows @ point <= limits + 1e-9).all():
                wanted.add(tuple(Fraction(x).limit_denominator(1000) for x in point))
    found = vertices(rows.tolist(), list(map(Fraction, limits)), 1000)
    assert sorted(map(tuple, found)) == sorted(wanted)


def test_it_gives_up_past_the_limit():
    cube = np.vstack([np.identity(8, int), -np.identity(8, int)]).tolist()
    assert len(vertices(cube, [Fraction(1)] * 16, 256)) == 256
    assert vertices(cube, [Fraction(1)] * 16, 100) is None
