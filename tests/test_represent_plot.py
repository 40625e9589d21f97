"""The picture of a series' representations."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tsindex import InputError, represent
from tsindex.plot.representations import representations


def test_each_panel_shows_its_representation():
    series = np.random.default_rng(0).normal(size=100).cumsum()
    means, word, waves, lines = representations(series, segments=10, alphabet=4, k=3, pieces=5).axes
    assert_allclose(means.patches[0].get_data().values, represent.paa(series, 10))
    assert "".join(text.get_text() for text in word.texts) == represent.sax(series, 10, 4)
    assert_allclose([line[0, 1] for line in word.collections[0].get_segments()], represent.breakpoints(4))
    assert_allclose(waves.lines[1].get_ydata(), represent.dft(series, 3).reconstruct())
    assert_allclose(lines.lines[1].get_ydata()[::3], represent.pla(series, 5).intercepts)


@pytest.mark.parametrize("series", [[1], [2, 2, 2]])
def test_a_short_series_is_drawn_and_its_title_stays_text(series):
    picture = io.BytesIO()
    representations(series, title=r"$\no such$").savefig(picture, format="png", dpi=20)
    assert picture.getvalue().startswith(b"\x89PNG")


def test_a_matrix_is_refused():
    with pytest.raises(InputError, match="one series"):
        representations(np.ones((2, 9)))
