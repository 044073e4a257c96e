"""Text files as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_files import Z, bump

import sixpt
from sixpt import SixptError
from sixpt.config.loading import dump_config, load_config
from sixpt.formats.cosmolike import read_mask, read_redshifts
from sixpt.formats.text import read_indexed, read_numbers

STYLES = {
    "commas": lambda text: text.replace(" ", ","),
    "commas and spaces": lambda text: text.replace(" ", ", "),
    "semicolons": lambda text: text.replace(" ", ";"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "header": lambda text: "Our survey\nz bin1\n" + text,
    "comments": lambda text: "# z bin1\n" + text.replace("\n", " # checked\n", 1),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \n"),
    "spreadsheet": lambda text: (
        "\ufeffz,n\r\n" + text.replace(" ", ",").replace("\n", ",\r\n,,\r\n")
    ),
}


def as_text(table):
    return "".join(" ".join(map(repr, row)) + "\n" for row in np.asarray(table).tolist())


def save(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_every_style_reads_the_same(tmp_path, style):
    distributions = np.c_[Z, bump(0.4), bump(0.9)]
    found = read_redshifts(save(tmp_path / "n", style(as_text(distributions))), "centre", "lens")
    np.testing.assert_allclose(found[1].fractions, bump(0.9) / bump(0.9).sum())
    vector = save(tmp_path / "v", style("0 2e-9\n2 -.5\n1 +3.\n"))
    assert read_indexed(vector, 3).tolist() == [2e-9, 3, -0.5]
    assert read_mask(save(tmp_path / "m", style("1\n0.0\n1.0\n")), 3).tolist() == [
        True,
        False,
        True,
    ]


@given(
    st.lists(
        st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2),
        min_size=1,
    ),
    st.sampled_from(sorted(STYLES)),
)
def test_any_numbers_survive_any_style(tmp_path_factory, table, style):
    path = save(tmp_path_factory.getbasetemp() / "any.txt", STYLES[style](as_text(table)))
    assert read_numbers(path).tolist() == table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1\n1 x\n", "line 2: 'x' is not a number"),
        ("0 1\n\n1\n", "line 3 has 1 values"),
        ("0 1\n1 nan\n", "line 2 holds a value that is not finite"),
        ("0;1,5\n1;2,5\n", "a point for decimals"),
        ("1 5\n2 6\n", "each index from 0 to 1"),
        ("0 1\n", "has 1 rows, but the survey has 2"),
        ("", "no rows of numbers"),
        ("z,n\nn/a,0.5\n0,1\n1,2\n", "line 2 is a row of numbers, but for 'n/a'"),
        ("#N/A,0.5\n0,1\n1,2\n", "line 1 is a row of numbers"),
    ],
)
def test_a_faulty_vector_names_the_cause(tmp_path, text, message):
    with pytest.raises(SixptError, match=f"v.txt: .*{message}"):
        read_indexed(save(tmp_path / "v.txt", text), 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.c_[Z, bump(0.4), 0 * Z], "source bin 2: n.z. holds no galaxies"),
        (np.c_[Z, bump(0.4), np.nan * Z], "source bin 2: n.z. is not a finite number"),
        (np.c_[Z, bump(0.4)][::-1], "source bin 1: z must increase"),
        (np.c_[Z, Z + 0.01, bump(0.4)], "column 2 holds redshifts too"),
    ],
)
def test_a_faulty_distribution_names_the_bin(tmp_path, table, message):
    with pytest.raises(SixptError, match=message):
        read_redshifts(save(tmp_path / "n", as_text(table)), "centre", "source")


def test_a_vector_without_its_values_is_refused(tmp_path):
    with pytest.raises(SixptError, match="holds only the indices"):
        read_indexed(save(tmp_path / "v.csv", "index,value\n0,\n1,\n2,\n"), 3)


@pytest.mark.parametrize("heading", ["z 1 2", "z 0 1", "# 0.5 7 8", "#0.5 7 8", "z 1st 2nd"])
def test_a_heading_may_hold_numbers(tmp_path, heading):
    assert read_numbers(save(tmp_path / "n", f"{heading}\n1 2 3\n")).tolist() == [[1, 2, 3]]


def test_a_distribution_that_lost_its_last_lines_is_pointed_out(tmp_path):
    path = save(tmp_path / "n", as_text(np.c_[Z, bump(0.3), bump(0.5), bump(0.95)][:100]))
    survey = {"survey.sources": {"file": str(path), "z_is": "center"}}
    (note,) = sixpt.load("demo", survey).observation.notes
    assert note.startswith("The n(z) of source_3 stops at z = 1, at 90% of its peak")


def test_the_config_must_say_edge_or_centre(tmp_path):
    path = save(tmp_path / "n", as_text(np.c_[Z, bump(0.4)]))
    with pytest.raises(SixptError, match=r"survey\.sources: z_is"):
        sixpt.load("demo", {"survey.sources": {"file": str(path)}})
    (edge,), (centre,) = (read_redshifts(path, z_is, "lens") for z_is in ("lower_edge", "centre"))
    assert edge.mean - centre.mean == pytest.approx(0.005)


@pytest.mark.parametrize(
    "style",
    [*(STYLES[name] for name in ("crlf", "bom", "blank lines")), lambda t: t.replace("  ", "\t")],
)
def test_yaml_in_any_style(tmp_path, style):
    text = "# Ours\nextends: demo\ncovariance:\n  cmb:\n    noise: {white_level: 2e-9}\n"
    config = load_config(save(tmp_path / "a.yaml", style(text)))
    assert config.covariance.cmb.noise.white_level == 2e-9
    assert dump_config(config) == dump_config(load_config(save(tmp_path / "b.yaml", text)))
