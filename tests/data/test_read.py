import gzip
import io
import random
import sys

import numpy as np
import pandas as pd
import pytest

from clusterable.data.containers import Graph
from clusterable.data.io import source
from clusterable.data.read import read
from clusterable.errors import InputError

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 2)).round(3), columns=["x", "y"])
ARFF = (
    "% a comment\n@RELATION r\n@ATTRIBUTE x REAL\n@attribute 'y' numeric\n"
    "@attribute remark string\n@attribute class {1,2}\n@DATA\n"
    + "".join(f"{x}, {y},'a, b',{1 + (x > 0)} % 5, 6\n% between\n" for x, y in FRAME.to_numpy())
)


def capture_bytes(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def write_workbook(stream):
    with pd.ExcelWriter(stream, engine="openpyxl") as book:
        (FRAME + 1).to_excel(book, sheet_name="old", index=False)
        pd.DataFrame({"About": ["a cover sheet"]}).to_excel(book, sheet_name="cover", index=False)
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "A title"
        book.sheets["data"].insert_rows(4)
        book.sheets["data"]["B4"] = book.sheets["data"]["C4"] = "-"
        book.book.active, book.sheets["old"].sheet_state = 2, "hidden"


WRITERS = {
    "csv": lambda stream: FRAME.to_csv(stream),
    "arff": lambda stream: stream.write(ARFF.encode()),
    "xlsx": write_workbook,
    "parquet": FRAME.to_parquet,
    "npy": lambda stream: np.save(stream, FRAME.to_numpy()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_table_formats_read_from_file_gzip_and_stdin(read_text, monkeypatch, name):
    content = capture_bytes(WRITERS[name])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    for points in (read_text(content), read_text(gzip.compress(content)), read("-")):
        np.testing.assert_allclose(points.values, FRAME)


def write_oversized_npy(stream):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 9)}
    np.lib.format.write_array_header_1_0(stream, header)


BANNER = "%%MatrixMarket matrix coordinate pattern symmetric\n"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("*Vertices 1000000000\n*Edges\n1 2\n", {}, "limit"),
        ("p edge 1000000000 1\ne 1 2\n", {}, "limit"),
        ("% sym unweighted\n% 1 1000000000 1000000000\n1 2\n", {}, "limit"),
        (BANNER + "1000000000 1000000000 1\n1 2\n", {}, "limit"),
        (BANNER + "9 9 1000000000\n1 2\n", {}, "more than the file can hold"),
        (capture_bytes(write_oversized_npy), {}, "more than the file can hold"),
        (capture_bytes(lambda stream: np.save(stream, np.array([{}]))), {}, "Object arrays"),
        (gzip.compress(ARFF.encode())[:-20], {}, "ended before"),
        ("*Vertices 2\n*Edges\n1 3\n", {}, "Vertex 3"),
        ("*Vertices 2\n", {"kind": "points"}, "does not apply"),
        ("p edge 5 7\ne 1 2\ne 2 3\n", {}, "claims 7 edges"),
        (ARFF + "1,2,'a',1,{3}\n", {}, "weights"),
        (ARFF, {"part": 1}, "--part.* does not apply"),
        (ARFF, {"kind": "table"}, "must be one of"),
    ],
    ids=range(14),
)
def test_invalid_headers_and_inapplicable_options_raise(read_text, content, options, message):
    with pytest.raises(InputError, match=message):
        read_text(content, **options)


def test_decompression_enforces_max_file_bytes(read_text, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_text(gzip.compress(b"1.5\n" * 1000))


FUZZ_SEEDS = [
    "A title\n" + FRAME.assign(name=list("abcdefgh")).to_csv(sep=";", decimal=","),
    FRAME.to_csv(index=False, header=False, sep=" "),
    "4 3\n1 2 1\n2 3 -1\n3 4 1\n",
    "% sym signed\n% 3 4 4\n1 2 1\n2 3 -1\n3 4 1\n",
    "source,target,weight\na,b,1\nb,c,2\nc,a,3\n",
    ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n",
    '*Network n\n*Vertices 3\n1 "a b"\n2 c\n*Arcs\n1 2 3 c Red\n*Matrix\n0 1 0\n0 0 1\n1 0 0\n'
    "*Partition p\n*Vertices 3\n1\n2\n2\n",
    ARFF,
]
FUZZ_TOKENS = [*"\n\r\t ,;\"'#%*@-.e09{é\0", "", "NA", "inf", "1e999", "9" * 25, "\n\n", "1 2 3\n"]


def corrupt_text(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice(FUZZ_TOKENS) + text[start + rng.choice([0, 0, 1, 5, 40]) :]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(len(FUZZ_SEEDS)))
def test_corrupt_files_give_valid_data_or_input_error(read_text, seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(100):
        text = corrupt_text(FUZZ_SEEDS[seed], rng)
        try:
            data = read_text(text)
        except InputError as error:
            assert error.__cause__ is None, text  # a cause would be an unanticipated exception
            continue
        accepted += 1
        assert data.items.is_unique
        if isinstance(data, Graph):
            assert (data.adjacency != data.adjacency.T).nnz == 0
            assert np.isfinite(data.adjacency.data).all() and not data.adjacency.diagonal().any()
        else:
            assert data.values.shape == (len(data.items), len(data.columns))
            assert np.isfinite(data.complete().values).all()
    assert 5 <= accepted < 100  # only some corruptions are harmless
