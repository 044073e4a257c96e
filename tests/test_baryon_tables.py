"""Users' tables of ratios, baryon fractions and other results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sixpt import SixptError
from sixpt.baryons.library import find_scenario, read_fractions, spk_library
from sixpt.baryons.suppression import read_results
from sixpt.baryons.tables import read_scenario

ROWS = "-2 0 0\n0 -0.02 -0.04\n1 -0.1 -0.2\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(text):
        (path := tmp_path_factory.mktemp("table") / "table.csv").write_text(text)
        return path

    return save


@pytest.mark.parametrize(
    "header",
    [
        "logk z0375 z000",
        "LOGK logPk0375 logPk000",
        "# log10_k z=0.375 z=0",
        "Run A\nlogk z0.375 z0",
    ],
)
def test_column_names_give_the_redshifts(saved, header):
    scenario = read_scenario(saved(f"{header}\n{ROWS}"))
    assert scenario.ratio([1, 10, 500], 0.375) == pytest.approx(10 ** np.array([-0.02, -0.1, -0.1]))
    assert scenario.ratio(1, 0) == pytest.approx(10**-0.04)


@given(st.permutations(range(3)), st.permutations(range(3)), st.sampled_from(" \t,;"))
def test_order_and_separator_do_not_matter(saved, rows, columns, separator):
    lines = ["logk z1 z0", *np.array(ROWS.splitlines())[rows]]
    text = "\n".join(separator.join(np.array(line.split())[columns]) for line in lines)
    assert read_scenario(saved(text)).log10_ratio.values.tolist() == [
        [0, -0.02, -0.1],
        [0, -0.04, -0.2],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS, "needs a name"),
        ("k z1 z0\n" + ROWS, "needs a name"),
        ("logk a1 z0\n" + ROWS, "names no redshift"),
        ("logk z100 z1\n" + ROWS, "same redshift twice"),
        ("logk z10 z0.5\n" + ROWS, "may mean z = 10 or 1.0"),
        ("logk z=10 z=0\n" + ROWS, "may mean z = 10 or 1.0"),
        ("logk z1 z0\n" + ROWS + "1 0 0", "same wavenumber twice"),
        ("logk z0\n-2 1\n0 0.9", "does not hold log10 ratios"),
        ("logk z0\n0.1 0\n10 -0.1", "log10 k reaches 10"),
    ],
)
def test_bad_ratio_tables_are_refused(saved, text, message):
    with pytest.raises(SixptError, match=message):
        read_scenario(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "run 1,0.5\nb,0.7",
        "Our runs at low redshift\n\nsimulation;Y_b;\nrun 1;0.5;\n;;\nb;0.7;",
        'YB\tname\n0.5\t"run 1"\n0.7\tb',
        "# name fraction\nrun 1   0.5\nb 7e-1\n",
    ],
)
def test_fractions_as_users_save_them(saved, text):
    assert read_fractions(saved(text)) == {"run 1": 0.5, "b": 0.7}


@pytest.mark.parametrize(
    "text", ["name,Y_b\na,n/a\nb,0.7", "sim,fb\na,\nb,0.7", "a;0,5", "a,0.5\na,0.6", "name,Y_b"]
)
def test_no_row_of_fractions_is_dropped_in_silence(saved, text):
    with pytest.raises(SixptError, match=r"table\.csv"):
        read_fractions(saved(text))


def test_other_results_are_grouped_and_sorted(saved):
    text = 'name,k,upper,lower\n"A, B",5,0.9,0.8\nC,1,1,0.9\n"A, B",1,1,0.95'
    results = read_results(saved(text))
    assert results["A, B"].tolist() == [[1, 5], [0.95, 0.8], [1, 0.9]]
    with pytest.raises(SixptError, match="not logarithms or percentages"):
        read_results(saved("A,1,-10,-5"))


def test_public_simulations_by_any_spelling(data_folder):
    for spelling in ("cOWLS T8.7", "cowls_t87", "cowls_AGN_T87"):
        assert find_scenario(spelling, spk_library(), "here").name == "cOWLS T8.7"
