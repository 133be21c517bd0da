"""The model that is sampled for a clustering of a graph."""

from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
from scipy.special import softmax

from clusterable.analysis.report.prediction import NodePredictor
from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.networks.subgraph import CoreSubgraph
from clusterable.analysis.verdict.representation import LabelModel
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.edge_layers import encode_one_hot
from clusterable.inference.evaluation import build_kernel
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.models.blockmodels.sbm import sbm
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import Known, label_space
from clusterable.models.pymc.target import get_target


@dataclass(frozen=True, eq=False)
class CommunityEnergy(PottsEnergy):
    """Signed modularity, which is a planted partition's likelihood at `fitted_beta`."""

    fitted_beta: float = 1.0

    def natural_beta(self, labels: np.ndarray) -> float:
        return self.fitted_beta


def build_label_model(
    name: str, core: CoreSubgraph, labels: np.ndarray, known: Known, rng: np.random.Generator
) -> LabelModel:
    """Communities get a planted partition model, and any other labels a general block model."""
    graph, k, n = core.source, int(labels.max()) + 1, len(labels)
    predictor, sizes = NodePredictor.from_graph(graph, labels), np.bincount(labels)
    blocks, log_odds = core.edges.summarize(labels[core.nodes]), np.log(sizes / sizes.max())
    members = core.nodes if known is None and blocks.sizes.astype(bool).sum() == k else np.arange(n)
    # Parameters that are fitted to one labeling overstate weak groups, so those are inferred.
    if k > 1 and (name in ("sbm", "opposites") or blocks.compute_gain(True) < blocks.cost):
        with pm.Model(model=None):  # independent of any model that the user has open
            model = sbm(
                graph.take(members), k, degree_corrected=True, known=known, start=labels[members]
            )
        others = np.tile(sizes / n, (n - len(members), 1))
        block_kernel = build_kernel(get_target(model))
        return LabelModel(block_kernel, members, others, predictor, to_pymc=lambda *_: model)

    edges, null_weight = EdgeWeights.from_graph(graph), blocks.compute_null_weight()
    beta, log_odds = blocks.beta if k > 1 else 1.0, np.tile(log_odds.astype(np.float32), (n, 1))
    if known is None and k > 1 and edges.is_large:
        # The chains have a sample of the nodes, and the others act on them as a fixed field.
        count = len(members) * SETTINGS.large_graph_entries // (10 * edges.matrix.nnz)
        members = np.union1d(rng.choice(members, count), np.unique(labels, return_index=True)[1])
        fixed = encode_one_hot(labels, k) * np.isin(np.arange(n), members, invert=True)[:, None]
        field = (edges.matrix @ fixed).astype(np.float32).toarray()
        field -= np.outer(null_weight * edges.node_weights, edges.node_weights @ fixed)
        log_odds += beta * field
    subgraph = graph.take(members)
    space, weights = label_space(subgraph.items, k, known), edges.matrix[members][:, members]
    if known is None:
        space = replace(space, log_odds=log_odds[members].astype(float))
    terms = -weights, edges.node_weights[members], null_weight, weights.data.clip(0).sum() / 2
    kernel = CompiledKernel(CommunityEnergy(name, subgraph, space, *terms, beta))
    return LabelModel(kernel, members, softmax(np.delete(log_odds, members, 0), axis=1), predictor)
