import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import clusterable as cl
from clusterable.cli import main

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    """Write two separated clusters (the last row has a NaN) and a ring of four cliques."""
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(41, 2)) + 12 * (np.arange(41) % 2)[:, None]
    values[-1, 0] = np.nan
    pd.DataFrame(values, pd.RangeIndex(101, 142, name="id"), ["x", "y"]).to_csv("points.csv")
    nx.write_edgelist(nx.ring_of_cliques(4, 12), "ring.edges", data=False)
    Path("known.csv").write_text("101,low\n102,high\n")


def run_python(*arguments):
    """Run Python with an empty cache directory, since ArviZ warns only once a day."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": os.path.abspath("cache")}
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment
    )


def run_json_command(command, capsys):
    assert main([*command.split(), "--json", "--seed", "0"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_help_does_not_import_numpy():
    process = run_python("-X", "importtime", "-m", "clusterable", "optimize", "--help")
    assert process.returncode == 0 and "max_cut" in process.stdout
    assert "argparse" in process.stderr and "numpy" not in process.stderr


def test_version_option_prints_installed_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"clusterable {version('clusterable')}\n"


def test_assess_prints_only_json_and_writes_outputs():
    outputs = "--labels out.csv --save out.nc --html out.html"
    command = f"assess points.csv --known known.csv --view kmeans --max-k 4 --seed 0 {outputs}"
    process = run_python("-m", "clusterable", *command.split(), "--json")
    assert (process.returncode, process.stderr) == (0, "")
    result = json.loads(process.stdout, parse_constant=pytest.fail)
    assert (result["verdict"], result["k"]) == ("meaningful", 2)
    assert (result["n"], result["sizes"]) == (41, [21, 20])
    assert pd.read_csv("out.csv")["cluster"].tolist() == ["low", "high"] * 20 + ["low"]
    assert cl.load("out.nc").to_dict() == result
    assert "Meaningful: 2 clusters" in Path("out.html").read_text("utf-8")


def test_predict_labels_new_file_from_saved_report(capsys):
    assert main(["assess", "points.csv", "--known", "known.csv", "--save", "out.nc"]) == 0
    Path("new.csv").write_text("id;note;y;x\n=a;n;12,5;12\nb;n;0,5;\nc;n;-90;90\n")
    capsys.readouterr()
    assert main(["predict", "out.nc", "new.csv", "--json", "--labels", "out.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["noise"] == 1
    labels = pd.read_csv("out.csv", index_col="id")
    assert labels["cluster"][["'=a", "b"]].tolist() == ["high", "low"]
    assert labels["noise"].tolist() == [False, False, True]
    assert main(["predict", "out.nc", "known.csv"]) == 2


def test_assess_reads_clusters_from_h5ad(capsys):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(pd.read_csv("points.csv")[["x", "y"]].to_numpy()[:40])
    cells.obs["leiden"] = pd.Categorical(["a", "b"] * 20)
    cells.write_h5ad("cells.h5ad")
    result = run_json_command("assess cells.h5ad --clusters leiden", capsys)
    assert {cluster["cluster"] for cluster in result["clusters"]} == {"a", "b"}


def test_sbm_finds_the_cliques(capsys):
    assert (
        run_json_command("sbm ring.edges --max-k 6 --labels out.csv", capsys)["sizes"] == [12] * 4
    )
    labels = pd.read_csv("out.csv")
    assert (labels.groupby(labels["id"] // 12)["cluster"].nunique() == 1).all()


def test_optimize_uses_known_names_and_keeps_every_row(capsys):
    result = run_json_command(
        "optimize points.csv --model kmeans -k 2 --known known.csv --labels o", capsys
    )
    assert (result["n"], result["sizes"]) == (41, [20, 20])
    assert pd.read_csv("o")["cluster"].fillna("").tolist() == ["low", "high"] * 20 + [""]


def test_optimize_needs_no_k_for_a_cut(capsys):
    nx.write_edgelist(nx.cycle_graph(9), "odd.edges", data=False)
    assert run_json_command("optimize odd.edges --model max_cut", capsys)["energy"] == 1


def test_optimize_passes_settings_to_the_model(capsys):
    command = "optimize --example karate --model modularity -k 4 --set resolution=0.01"
    assert run_json_command(command, capsys)["sizes"] == [34]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "required"),
        ("assess", "FILE --example"),
        ("assess absent.csv", "No such file"),
        ("assess points.csv -k 0", "at least 1"),
        ("assess points.csv --seed -1", "at least 0"),
        ("assess points.csv --columns z", "no column 'z'"),
        ("assess ring.edges --known known.csv", "'101', '102', not among"),
        ("assess points.csv --html absent/page.html", "Cannot write"),
        ("assess points.csv --save .", "not an ordinary file"),
        ("assess points.csv --labels ./points.csv", "same file as the input"),
        ("assess points.csv --labels soft", "same file as the input"),
        ("assess points.csv --save hard", "same file as the input"),
        ("assess points.csv --known known.csv --labels known.csv", "same file as --known"),
        ("assess points.csv --truth known.csv --html known.csv", "same file as --truth"),
        ("assess points.csv --labels out --html ./out", "same file as --labels"),
        ("predict known.csv points.csv", "not a report"),
        ("predict known.csv points.csv --labels known.csv", "same file as the report"),
        ("assess points.csv --header maybe", "yes or no"),
        ("sbm points.csv", "needs a graph"),
        ("optimize points.csv --model kmeans", "needs -k"),
        ("optimize ring.edges --model max_cut -k 3", "takes no -k"),
        ("optimize ring.edges --model ising --set colour=3", "colour"),
        ("optimize ring.edges --model modularity -k 3 --set resolution=x", "resolution|--set"),
    ],
)
def test_invalid_input_fails_early_with_one_line(command, cause, capsys, monkeypatch):
    monkeypatch.setitem(vars(cl), "assess", None)
    os.symlink("points.csv", "soft")
    os.link("points.csv", "hard")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1
    assert any(part in printed.err for part in cause.split("|"))
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
