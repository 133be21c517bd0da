import pandas as pd
import pytest

from clusterable.data.io.label_files import read_known_labels
from clusterable.errors import InputError


def read_label_text(tmp_path, text, ids):
    (tmp_path / "known").write_text(text, "utf-8")
    return read_known_labels(tmp_path / "known", pd.Index(ids, tupleize_cols=False))


@pytest.mark.parametrize(
    ("text", "ids", "expected"),
    [
        ("1,a\n2,b\n", [1, 2, 3], {1: "a", 2: "b"}),
        ("id;label\r\n1;0\r\n2;1\r\n3;\r\n", ["1", "2", "3"], {"1": 0, "2": 1}),
        ("1.0 a\n3 b\n", [1, 2, 3], {1: "a", 3: "b"}),
        ("1\ta\n", [1.0, 2.5], {1.0: "a"}),
        ("007,b\nNA,01\n7,NA\n", ["7", "007", "NA"], {"007": "b", "NA": "01"}),
        ("1,0\n2,-1\n3,2\n", [1, 2, 3], {1: 0, 3: 2}),
        ("id,name,label\n1,Ann,a\n3,Cy,b\n", [1, 2, 3], {1: "a", 3: "b"}),
        ("label,id\na,1\nb,3\n", [1, 2, 3], {1: "a", 3: "b"}),
        ("species\nred oak\nNA\nash\n", [1, 2, 3], {1: "red oak", 3: "ash"}),
        ("Zoe\u0308,a\n", ["Zoë", "Al"], {"Zoë": "a"}),
        ('"(0, 1)",a\nZoë,b\n', [(0, 1), "Zoë", 4], {(0, 1): "a", "Zoë": "b"}),
        ('"id","cluster","confidence"\n"\'=1+1",1,0.5\n', ["=1+1", "b"], {"=1+1": 1}),
        ("id,label\n", ["id", "b"], {"id": "label"}),
    ],
)
def test_ids_match_across_types(tmp_path, text, ids, expected):
    assert read_label_text(tmp_path, text, ids) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("typo,a\n2,b\n", "'typo', not among"),
        ("2,a\n2,b\n", "two labels"),
        ("1,a\n", "More than one item"),
        ("2\n", "an id and a label"),
        ("id,label\n", "no labels"),
        ("", "no labels"),
        ("2,Ann,a\n", "one column 'label'"),
    ],
)
def test_invalid_label_file_raises(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_label_text(tmp_path, text, [1, "1", 2])


def test_labels_are_read_from_xlsx(tmp_path):
    pd.DataFrame({"id": [2, 1], "label": [5, 7]}).to_excel(tmp_path / "known.xlsx", index=False)
    assert read_known_labels(tmp_path / "known.xlsx", pd.RangeIndex(3)) == {1: 7, 2: 5}
