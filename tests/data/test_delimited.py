import numpy as np
import pandas as pd
import pytest

from clusterable.errors import InputError

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "site": [f"Río {letter}" for letter in "abcdefghijkl"],
        "depth": RNG.normal(size=12).round(2),
        "mass": RNG.integers(500, 9000, 12),
    }
)
VALUES = TABLE[["depth", "mass"]].to_numpy()
INDEXED = TABLE.set_index("site")
CSV = TABLE.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)


def format_mass_csv(pattern, **options):
    return TABLE.assign(mass=TABLE.mass.map(pattern)).to_csv(index=False, **options)


VARIANTS = {
    "plain": CSV,
    "semicolons": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "spaces": TABLE.to_csv(index=False, sep=" ").replace('" ', '"   '),
    "byte-order mark": "\ufeff" + CSV,
    "windows-1252": CSV.encode("cp1252"),
    "utf-16": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "statistics": pd.concat([INDEXED, INDEXED.describe().round(2)]).to_csv(),
    "leading SD": pd.concat([INDEXED, INDEXED.agg(["std"]).set_axis(["SD"])]).to_csv(),
    "full-width comments": f"# rows,12,ok\n{HEADER}\n# first batch, day 2, dry\n{BODY}",
    "windows": CSV.replace("\n", "\r\n"),
    "mac": CSV.replace("\n", "\r"),
    "stray CR": CSV.replace("\nRío c", "\n\r Río c"),
    "title": "Survey of rivers, 2020\n\n" + CSV,
    "padded title": "Survey,,\n,,\n" + CSV,
    "comments": f"# made today\n{HEADER}\n# first batch\n{BODY}# end\n",
    "header in a comment": "# " + CSV,
    "units": f"{HEADER}\n,m,g\n{BODY}",
    "blank rows": CSV.replace("\n", "\n\n,,\n"),
    "padding": CSV.replace(",", " , "),
    "trailing separator": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "R row names": "depth,mass\n" + BODY,
    "total": CSV + "Total,1.5,99999\nSource: a survey\n",
    "decomposed accents": CSV.replace("í", "i\u0301"),
    "minus sign": CSV.replace("-", "\u2212"),
    "thousands": format_mass_csv("{:,}".format),
    "thousands points": format_mass_csv(lambda m: f"{m:,}".replace(",", "."), sep=";", decimal=","),
    "currency": format_mass_csv("${}".format),
    "unit": format_mass_csv("{} kg".format),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_give_equal_points(read_text, variant):
    points = read_text(VARIANTS[variant])
    assert list(points.items) == list(TABLE.site)
    assert list(points.columns) == ["depth", "mass"]
    np.testing.assert_allclose(points.values, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        pd.DataFrame(VALUES).to_csv(index=False),
        pd.DataFrame(VALUES).to_csv(),
        pd.DataFrame(VALUES).to_csv(index=False, header=False, sep=" ", decimal=","),
        TABLE.set_axis(["country", 2019, 2020], axis=1).to_csv(index=False),
        TABLE.set_axis(["country", 2019, 2020], axis=1).to_csv(index=False, sep=";", decimal=","),
        "12 2\n" + "".join(f"  {a:e}\t {b}\n" for a, b in VALUES),
        "Two measurements of rivers\n" + "".join(f"{a} {b}\n" for a, b in VALUES),
    ],
)
def test_numeric_headers_and_titles_are_skipped(read_text, text):
    np.testing.assert_allclose(read_text(text).values, VALUES)


def test_unlabeled_totals_row_is_dropped(read_text):
    rows = np.abs(VALUES)
    points = read_text(
        pd.DataFrame([*rows, rows.sum(axis=0)], columns=["a", "b"]).to_csv(index=False)
    )
    np.testing.assert_allclose(points.values, rows)
    assert "totals" in points.notes[0]


def test_zero_padded_and_na_ids_stay_text(read_text):
    assert list(read_text("code,x\n007,1.5\n010,2\n120,4\n").items) == ["007", "010", "120"]
    assert list(read_text("country,x\nNA,1.5\nDE,NA\nFR,4\n").items) == ["NA", "DE", "FR"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "empty"),
        (b"x,y\n\x81,1\n", "UTF-8"),
        ('[{"x": 1.5}, {"x": 2.5}]', "JSON"),
        ('x,y,note\n1.5,2,"\n2.5,3,ok\n3.5,1,"\n4.5,7,ok\n', "data row 1 opens a cell"),
        ('x,note,y\n1.5,ok,2\n2.5,",3\n3.5,",1\n4.5,ok,7\n', "data row 2 opens a cell"),
        ("400.5,402,409.1\n" + "0.5,0.25,0.75\n0.1,0.3,0.2\n" * 5, "could be a header"),
        ("1,2,3,4,5\n" + "2,5,1,1,4\n3,3,2,5,1\n" * 5, "could be a header"),
        ("x,y\n1.5,2\n2.5,T\n3.5,4\n", "missing="),
        ("x,y\n1.5,25\n2.5,12O\n3.5,40\n", "'12O' in data row 2"),
        (CSV + "Río z,1,2,3\n", "Line 14 has more"),
        (f"{HEADER}\nRío z,<0.1,2\n{BODY}", "'<0.1' in data row 1"),
        (f"{HEADER}\nRío z,unknown,2\n{BODY}", "'unknown' in data row 1"),
        (CSV + CSV, "'depth' in data row 13"),
        (CSV + "Río z,inf,2\n", "infinite value in data row 13"),
        (CSV + '"Río z,1,2\n', "quotation mark"),
        ("1.5 2 3\n2.5 3\n4.5 1 2\n1.5 3 3\n", "fewer than 3 cells"),
        ("x\n1,5\n2,25\n3,1\n", "decimal commas"),
        ("a;b\n1,234;7\n2,345;9\n", "thousands separator"),
        ("a;b\n1.234;7\n950;9\n", "thousands separator"),
        ("a,b\n1 kg,7.5\n950 g,9\n", "same unit"),
        ("1000000000 2\n1 2 1\n2 3 1\n", "limit"),
        ("5 3\n1 2 1\n2 3 1\n", "claims 3 edges, but 2"),
        ("2 2\n1 2 1\n2 3 1\n", "claims 2 nodes"),
    ],
)
def test_malformed_or_ambiguous_text_raises(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


def test_text_table_is_read_with_and_without_header(read_text):
    answers = pd.DataFrame(RNG.choice(["yes", "no"], (30, 5))).add_prefix("q")
    for header in True, False:
        points = read_text(answers.to_csv(index=False, header=header))
        np.testing.assert_array_equal(points.values, answers == "yes")


def test_header_option_overrides_detection(read_text):
    text = "7,3\n1.5,2\n2.5,8\n"
    assert len(read_text(text).items) == 3
    assert list(read_text(text, header=True).columns) == ["7", "3"]
    assert len(read_text("0,1\n1.5,2.5\n2.5,8.5\n", header=False).items) == 3
    with pytest.raises(InputError, match="True or False"):
        read_text(text, header=0)


def test_header_is_detected_above_mostly_blank_rows(read_text):
    points = read_text("a,b,c,d,e\n" + "".join(f"{x},{y},,,\n" for x, y in VALUES))
    assert list(points.columns) == ["a", "b"] and len(points.items) == 12


def test_boolean_text_column_is_a_feature(read_text):
    points = read_text(TABLE.assign(deep=TABLE.depth > 0).to_csv(index=False))
    np.testing.assert_array_equal(points.values[:, 2], TABLE.depth > 0)


@pytest.mark.parametrize("name", ["µm", "€", "\u2212", "½", "北京"])
def test_short_utf8_is_not_decoded_as_windows_1252(read_text, name):
    assert list(read_text(f"{name}\n1.5\n2.5\n").columns) == [name]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [0, 5, 11])
@pytest.mark.parametrize("name", ["% fat", "# of kids", "see\n# 4, below"])
def test_rows_with_comment_markers_are_kept(read_text, name, index, header):
    table = TABLE.replace(TABLE.site[index], name)
    assert list(read_text(table.to_csv(index=False, header=header)).items) == list(table.site)


@pytest.mark.parametrize("header", [None, True])
def test_header_may_start_with_percent_sign(read_text, header):
    points = read_text(INDEXED.to_csv(index=False, header=["% fat", "mass"]), header=header)
    assert list(points.columns) == ["% fat", "mass"]
    np.testing.assert_allclose(points.values, VALUES)


@pytest.mark.parametrize("step", [2.5, -2.5])
def test_header_of_wavelengths_is_detected(read_text, step):
    spectra = pd.DataFrame(RNG.random((20, 4)), columns=400.5 + step * np.arange(4))
    np.testing.assert_allclose(read_text(spectra.to_csv(index=False)).values, spectra)


def test_blank_first_cell_does_not_imply_header(read_text):
    points = read_text(",0.5,7.25\n" + "".join(f"{x},{y},{x * y}\n" for x, y in VALUES))
    assert points.values.shape == (13, 3) and np.isnan(points.values[0, 0])


@pytest.mark.parametrize("name", ["SD", "Max"])
def test_id_named_like_statistic_is_kept(read_text, name):
    assert read_text(f"{CSV}{name},0.25,4000\nTotal,1.5,99999\n").items[-1] == name


def test_alphanumeric_codes_and_numbered_answers_are_text(read_text):
    stations = [*map(str, range(100, 133, 3)), "c168"]
    table = TABLE.assign(station=stations, insured=["1. Yes", "2. No", "1. Yes"] * 4)
    assert list(read_text(table.to_csv(index=False)).columns) == ["depth", "mass", "insured"]
    assert list(read_text(table.iloc[:, [3, 1]].to_csv(index=False)).items) == stations
