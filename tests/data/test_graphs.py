import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from clusterable.data.convert import as_data
from clusterable.errors import InputError

# Arcs among four nodes (node 3 is isolated), and the expected weights of edges 0-1, 0-2 and 1-2.
CASES = {
    "unweighted": ([(0, 1, 1), (1, 0, 1), (1, 2, 1), (2, 2, 1)], [1, 0, 1]),
    "summed": ([(0, 1, 2), (1, 0, 3), (1, 2, -1), (2, 2, 5)], [5, 0, -1]),
    "cancelling": ([(0, 1, 2), (1, 0, -2), (0, 2, 4)], [0, 4, 0]),
    "written twice": ([(0, 1, 2), (1, 0, 2), (1, 2, 3), (2, 1, 3)], [2, 0, 3]),
}


def as_networkx(arcs):
    graph = nx.empty_graph(4, nx.MultiDiGraph)
    graph.add_weighted_edges_from(arcs)
    return graph


def format_arcs(arcs, pattern):
    return "".join(pattern.format(u + 1, v + 1, weight) for u, v, weight in arcs)


FORMATS = {
    "gset": lambda arcs: f"4 {len(arcs)}\n" + format_arcs(arcs, "{} {} {}\n"),
    "konect": lambda arcs: (
        f"% asym signed\n% {len(arcs)} 4 4\n" + format_arcs(arcs, "{} {}\t{} 99\n")
    ),
    "dimacs": lambda arcs: f"c a graph\np edge 4 {len(arcs)}\n" + format_arcs(arcs, "a {} {} {}\n"),
    "pajek": lambda arcs: (
        "*Vertices 4\n*Arcs\n" + format_arcs(arcs, "{} {} {} c Red\n") + "*Edges\n"
    ),
    "matrix market": lambda arcs: (
        f"%%MatrixMarket matrix coordinate real general\n4 4 {len(arcs)}\n"
        + format_arcs(arcs, "{} {} {}\n")
    ),
    "gml": lambda arcs: (
        "graph [ directed 1 node [ id 1 ] node [ id 2 ] node [ id 3 ] node [ id 4 ]\n"
        + format_arcs(arcs, "edge [ source {} target {} value {} ]\n")
        + "]"
    ),
    "graphml": lambda arcs: "\n".join(nx.generate_graphml(as_networkx(arcs))),
    "labelled matrix": lambda arcs: nx.to_pandas_adjacency(as_networkx(arcs)).to_csv(),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("source", [*FORMATS, "networkx", "sparse"])
def test_all_graph_sources_give_equal_adjacency(read_text, source, case):
    arcs, weights = CASES[case]
    if source in FORMATS:
        graph = read_text(FORMATS[source](arcs))
    else:
        multigraph = as_networkx(arcs)
        graph = as_data(
            multigraph if source == "networkx" else nx.to_scipy_sparse_array(multigraph)
        )
    expected = np.zeros((4, 4))
    expected[[0, 0, 1], [1, 2, 2]] = weights
    np.testing.assert_array_equal(graph.adjacency.toarray(), expected + expected.T)
    assert graph.adjacency.nnz == 2 * np.count_nonzero(weights)
    assert "without edges" in graph.notes[-1]


def test_parallel_edges_are_summed_and_counted():
    unweighted = as_data(nx.MultiGraph([(0, 1), (1, 0), (1, 2)]))
    assert (
        unweighted.adjacency[0, 1] == 2
        and unweighted.weighted
        and unweighted.repeats is None
        and not unweighted.directed
    )
    weighted = as_data(as_networkx([(0, 1, 2), (0, 1, 5), (1, 0, 1)]))
    assert (weighted.adjacency[0, 1], weighted.arcs[0, 1], weighted.repeats[0, 1]) == (8, 7, 2)


@pytest.mark.parametrize(
    ("data", "directed"),
    [
        (nx.DiGraph([(0, 1), (1, 2)]), True),
        (nx.path_graph(3).to_directed(), False),
        (pd.DataFrame({"source": [0, 1], "target": [1, 2]}), False),
        (pd.DataFrame({"source": [0, 1, 1], "target": [1, 0, 2]}), True),
        (sparse.csr_array(np.eye(3, k=1)), False),
        (sparse.csr_array([[0, 1, 0], [0, 0, 0], [0, 1, 0]]), True),
    ],
)
def test_direction_is_inferred_from_source(data, directed):
    graph = as_data(data)
    assert graph.directed == directed and not graph.weighted
    np.testing.assert_array_equal(graph.adjacency.toarray(), np.eye(3, k=1) + np.eye(3, k=-1))


def test_bipartite_sides_are_preserved():
    graph = as_data(nx.davis_southern_women_graph())
    assert graph.sides.tolist() == [0] * 18 + [1] * 14
    assert graph.take(np.arange(17, 20)).sides.tolist() == [0, 1, 1]
    assert as_data(nx.path_graph(4)).sides is None


def test_input_matrix_is_not_mutated():
    matrix = sparse.csr_array(([0.0, 2.0, 2.0], ([0, 0, 1], [0, 1, 0])))
    assert as_data(matrix).notes == () and matrix.nnz == 3


def test_attributes_give_ids_truth_and_weights():
    club = nx.karate_club_graph()
    nx.set_node_attributes(club, {node: f"m{node}" for node in club}, "name")
    graph = as_data(club, id="name", truth="club", drop="weight")
    assert graph.truth["m33"] == "Officer" and graph.adjacency.sum() == 156
    assert as_data(club).adjacency.sum() == 2 * club.size("weight")


def test_graphml_defaults_apply(read_text):
    graph = read_text(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="w" for="edge" '
        'attr.name="Weight" attr.type="double"><default>7</default></key><graph>'
        '<edge source="a" target="b"/></graph></graphml>'
    )
    assert graph.adjacency[0, 1] == 7


PROJECT = """*Network first
*Vertices 3
1 "Ann Lee" 0.1 0.2 [1-2]
2 Bo
3 "Cy"
*Edgeslist
1 2 3
*Network second
*Vertices 4 2
*Matrix
0 2
3 0
*Partition side
*Vertices 4
1
1
2
2
"""


def test_part_selects_pajek_network(read_text):
    first, second = read_text(PROJECT), read_text(PROJECT, part="second", truth="side")
    assert list(first.items) == ["Ann Lee", "Bo", "Cy"] and first.adjacency.nnz == 4
    assert "--part" in first.notes[0]
    assert (second.adjacency[0, 3], second.adjacency[1, 2]) == (2, 3)
    assert list(second.truth) == [1, 1, 2, 2]


CLUB = nx.to_pandas_edgelist(nx.karate_club_graph())
STRING_ID_EDGES = nx.to_pandas_edgelist(nx.les_miserables_graph())


@pytest.mark.parametrize(
    ("text", "node_count", "total_weight"),
    [
        (CLUB.iloc[:, :2].to_csv(index=False, header=False, sep=" "), 34, 78),
        (CLUB.to_csv(), 34, 231),
        (CLUB.astype(float).to_csv(index=False, header=False, float_format="%e"), 34, 231),
        (CLUB.assign(weight=10**9 + CLUB.index).to_csv(index=False, header=False), 34, 78),
        ("# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n500\t70\n70\t9000\n", 3, 2),
        ("% bip unweighted\n1 1\n2 1\n", 3, 2),
        ("4 3\n1 2\n2 3\n1 3\n", 4, 3),
        ("\n".join(nx.generate_edgelist(nx.karate_club_graph())), 34, 231),
        (STRING_ID_EDGES.to_csv(index=False, header=False), 77, 820),
        (STRING_ID_EDGES.iloc[:, :2].to_csv(index=False, header=["person1", "person2"]), 77, 254),
        (STRING_ID_EDGES[["weight", "target", "source"]].to_csv(index=False), 77, 820),
        ("from,to\na,1\n1,b\nb,NA\n", 4, 3),
    ],
    ids=range(12),
)
def test_edge_lists_are_detected(read_text, text, node_count, total_weight):
    graph = read_text(text)
    assert (len(graph.items), graph.adjacency.sum() / 2) == (node_count, total_weight)


def test_ambiguous_integer_columns_require_kind(read_text):
    rng = np.random.default_rng(0)
    text = pd.DataFrame(rng.integers(40, size=(300, 2))).to_csv(index=False, header=False)
    with pytest.raises(InputError, match=r"--kind points.*--kind graph"):
        read_text(text)
    assert read_text(text, kind="points").values.shape == (300, 2)
    assert read_text("age,score\n" + text).values.shape == (300, 2)
    assert len(read_text(text, kind="graph").items) == 40
    wide_range_text = pd.DataFrame(rng.integers(10**6, size=(300, 2))).to_csv(
        index=False, header=False
    )
    assert read_text(wide_range_text).values.shape == (300, 2)


SCATTERED = np.random.default_rng(0).choice(10**6, 34, replace=False)[CLUB.iloc[:, :2]]
RANDOM_PAIRS = np.random.default_rng(0).integers(30, size=(900, 2))


@pytest.mark.parametrize(
    ("text", "option", "value", "node_count"),
    [
        (pd.DataFrame(SCATTERED, columns=["p1", "p2"]), "kind", "graph", 34),
        (
            pd.DataFrame(
                RANDOM_PAIRS[RANDOM_PAIRS[:, 0] != RANDOM_PAIRS[:, 1]], columns=["winner", "loser"]
            ),
            "kind",
            "graph",
            30,
        ),
        (STRING_ID_EDGES.iloc[:, :2].set_axis(["person", "friend"], axis=1), "header", True, 77),
        (STRING_ID_EDGES.rename(columns={"weight": "distance"}), "drop", "distance", 77),
        ("5 4\n4 3\n3 2\n2 1\n5 1\n", "header", False, 5),
        ("5 4\n4 3\n3 2\n2 1\n5 1\n", "header", True, 5),
        ("p sp 3 2\na 1 2 10\na 2 3 900\n", "drop", 3, 3),
        ('*Vertices 3\n*Arcs :1 "likes"\n1 2\n*Arcs :2 "hates"\n2 3\n', "part", "hates", 3),
        ("*Vertices 3\n*Arcs\n1: 1 2\n2: 2 3\n", "part", 2, 3),
    ],
    ids=range(9),
)
def test_ambiguity_error_names_resolving_option(read_text, text, option, value, node_count):
    text = text if isinstance(text, str) else text.to_csv(index=False)
    with pytest.raises(InputError, match=f"--{option}"):
        read_text(text)
    graph = read_text(text, **{option: value})
    assert len(graph.items) == node_count and graph.adjacency.nnz


GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
LONG_PATH = "# Directed graph\n" + "".join(f"{i}\t{i + 1}\n" for i in range(300))


@pytest.mark.parametrize(
    ("text", "total_weight"),
    [
        ('graph [node [id 0 label "1e5"] node [id 1] edge [source 0 target 1 weight 5e-05]]', 5e-5),
        (LONG_PATH + "0 9\n1\t9\n", 302),
        (" p  edge 5  5\ne 5 4\ne  4 3\ne 3\t2\ne 2 1\ne 5 1\n", 5),
        ("%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 2.5D+01\n", 25),
        (
            GRAPHML.format(
                '<key id="w" attr.name="weight" attr.type="double"><default>5</default></key>'
                '<graph><node id="a"/><node id="g"><graph><node id="b"/><node id="c"/>'
                '<edge source="b" target="c"><data key="w">2</data></edge></graph></node>'
                '<edge source="a" target="b"/></graph>'
            ),
            7,
        ),
    ],
    ids=["gml", "blanks", "dimacs", "fortran", "graphml"],
)
def test_formats_follow_their_specifications(read_text, text, total_weight):
    assert read_text(text).adjacency.sum() / 2 == total_weight


def test_single_shared_name_does_not_imply_edge_list(read_text):
    rows = "".join(f"Town {i},{'ABC'[i % 3]},{i * 0.7 % 1},{i * 0.3 % 1}\n" for i in range(40))
    assert list(read_text("city,state,x,y\n" + rows).columns) == ["state", "x", "y"]
    with pytest.raises(InputError, match="--kind points"):
        read_text("city,state,x,y\nA,A,0.5,0.5\n" + rows)


def test_two_columns_of_categories_are_not_edges(read_text):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["yes", "no"], (40, 2)), columns=["smokes", "drinks"])
    points = read_text(frame.assign(age=rng.normal(size=40)).to_csv(index=False))
    assert list(points.columns) == ["smokes", "drinks", "age"]


def test_dense_square_matrix_requires_kind(read_text):
    text = ",a,b,c\na,0,,\nb,1.5,0,\nc,2,3,0\n"
    with pytest.raises(InputError, match="--kind distances"):
        read_text(text)
    assert read_text(text, kind="distances").matrix[0, 2] == 2
    assert read_text(text, kind="graph").adjacency[0, 2] == 2


@pytest.mark.parametrize(
    "text",
    [
        "*Vertices 3\n*Arcs\n2 1\n*Edges\n2 3\n",
        "p edge 3 3\na 2 1\na 2 3\na 3 2\n",
        "Source,Target,Type\nb,a,Directed\nb,c,Undirected\n",
        "graph [ directed 0 node [ id 1 ] node [ id 2 ] node [ id 3 ]\n"
        "edge [ source 2 target 1 directed 1 ] edge [ source 2 target 3 directed 0 ] ]",
    ],
    ids=["pajek", "dimacs", "gephi csv", "gephi gml"],
)
def test_mixed_graph_keeps_direction(read_text, text):
    np.testing.assert_array_equal(read_text(text).arcs.toarray(), [[0, 0, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize(
    "text",
    [
        "*Vertices 3\n*Matrix\n0 1 0\n0 0 1\n1 0 0\n",
        "p edge 3 2\na 1 2\na 2 3\n",
        "Source,Target,Type\na,b,Directed\nb,c,Directed\n",
    ],
)
def test_declared_direction_needs_no_reciprocal_arc(read_text, text):
    assert read_text(text).directed and not read_text(text, directed=False).directed


def test_exact_weight_name_has_priority():
    attributes = {"Weight": 30, "weight": 2, "edge_weight": 20}
    assert as_data(nx.Graph([(0, 1, attributes)])).adjacency[0, 1] == 2


def test_graphml_parallel_edges_with_equal_ids_are_summed(read_text):
    edges = 2 * '<edge id="e" source="a" target="b"/>'
    assert read_text(GRAPHML.format(f"<graph>{edges}</graph>")).adjacency[0, 1] == 2


def test_networkx_edge_list_may_have_trailing_spaces(read_text):
    assert read_text("a b {'weight': 3} \nb c {'weight': 4} \n").adjacency.sum() == 14


@pytest.mark.parametrize(
    ("text", "is_bipartite"),
    [
        ('*Network "n"\n*Description "d"\n*Vertices 3\n*Edges\n1 3\n2 3 4\n', False),
        ('*Vertices 3\n# id name\n1 "a"\n*Links\n# source target\n1 3\n2 3 4\n', False),
        ("*Vertices 3\n*Bipartite 3\n1 3\n2 3 4\n", True),
        ("1 3\n2 3 4\n", False),
    ],
)
def test_net_file_dialects(tmp_path, text, is_bipartite):
    (path := tmp_path / "graph.net").write_text(text)
    graph = as_data(path)
    assert graph.adjacency.toarray()[2].tolist() == [1, 4, 0]
    assert (graph.sides is not None) == is_bipartite


def test_dotted_node_ids_stay_distinct(read_text):
    text = "source,target\n2.1,2.10\n2.10,2.3\n"
    with pytest.raises(InputError, match="--kind graph"):
        read_text(text)
    assert list(read_text(text, kind="graph").items) == ["2.1", "2.10", "2.3"]
    assert read_text(text, kind="points").values[:, -1].tolist() == [2.1, 2.3]


def test_linked_record_ids_are_endpoints():
    pairs = pd.DataFrame({"score": [0.5, 0.25], "unique_id_l": [1, 2], "unique_id_r": [2, 3]})
    assert as_data(pairs).adjacency.sum() == 1.5


def test_square_matrix_may_have_text_columns(read_text):
    graph = read_text("name,a,b,c,remark\na,0,1,0,x\nb,1,0,1,y\nc,0,1,0,x\n")
    assert list(graph.items) == ["a", "b", "c"] and graph.adjacency.nnz == 4
    assert "1 text column" in graph.notes[0]


def test_last_edge_named_like_statistic_is_kept(read_text):
    edges = "".join(f"n{i},n{i + 1},{i % 3 + 1}\n" for i in range(9))
    assert "Max" in read_text(f"source,target,weight\n{edges}Max,n0,3\n").items
