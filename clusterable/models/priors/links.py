"""Hard must-link and cannot-link constraints: feasibility checks and feasible labels."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

from clusterable.errors import InputError, format_names

MILP_TIMEOUT_SECONDS = 60


class Constraints(Protocol):
    """The members of `LabelSpace` that constrain hard-linked items."""

    @property
    def items(self) -> pd.Index: ...
    @property
    def n(self) -> int: ...
    @property
    def k(self) -> int | None: ...
    @property
    def slots(self) -> int: ...
    @property
    def known(self) -> np.ndarray: ...
    @property
    def links(self) -> sparse.csr_array: ...
    @property
    def sizes(self) -> np.ndarray | None: ...
    @property
    def nonempty(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class MustLinkComponents:
    """The known and hard-linked items, grouped into must-link components."""

    space: Constraints
    members: np.ndarray
    component: np.ndarray  # component index of each member
    known: np.ndarray  # fixed label of each component, or -1
    apart: sparse.csr_array  # cannot-link adjacency of the components

    @classmethod
    def from_space(cls, space: Constraints) -> "MustLinkComponents":
        """Find the must-link components; raise `InputError` for contradictory links."""
        together, apart = space.links == np.inf, space.links == -np.inf
        members = np.flatnonzero((space.known >= 0) | ((together + apart).sum(axis=1) > 0))
        count, linked_component = connected_components(
            together[members][:, members], directed=False
        )
        is_known = space.known[members] >= 0
        known = np.full(count, -1)
        known[linked_component[is_known]] = space.known[members[is_known]]
        if (conflicts := is_known & (known[linked_component] != space.known[members])).any():
            items = space.items[
                members[is_known & (linked_component == linked_component[conflicts][0])]
            ]
            raise InputError(
                f"{format_names(items)} must be together, but their known labels differ."
            )
        # Merge the components that have the same known label.
        key = np.where(known >= 0, -1 - known, np.arange(count))
        keys, component = np.unique(key[linked_component], return_inverse=True)
        first, second = apart[members][:, members].nonzero()
        if (conflicts := component[first] == component[second]).any():
            pair = space.items[members[[first[conflicts][0], second[conflicts][0]]]]
            raise InputError(
                f"{format_names(pair)} must be apart, but known labels or links put them together."
            )
        between = (np.ones(len(first), bool), (component[first], component[second]))
        shape = (len(keys), len(keys))
        return cls(
            space, members, component, np.maximum(-1 - keys, -1), sparse.csr_array(between, shape)
        )

    def assign_labels(self, preferred: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a feasible label for each member, using `preferred` where greedily possible."""
        component_labels = np.empty(len(self.known), int)
        component_labels[self.component] = preferred
        labels = self._assign_greedily(component_labels, rng)
        if labels is None:
            labels = self._milp_labels.copy()
        if self.space.nonempty:
            self._fill_empty_clusters(labels, rng)
        return labels[self.component]

    def _assign_greedily(
        self, preferred: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Label the most constrained component first; return None if one has no feasible label."""
        counts, labels = np.bincount(self.component), np.full(len(self.known), -1)
        capacity = self.space.sizes.copy() if self.space.sizes is not None else None
        forbidden: list[set[int]] = [set() for _ in labels]
        priority = np.where(self.known >= 0, -np.inf, 0)
        queue = sorted(zip(priority, rng.random(len(labels)), range(len(labels)), strict=True))
        while queue:
            _, tie_breaker, component = heapq.heappop(queue)
            if labels[component] >= 0:
                continue
            label_count = self.space.k or preferred[component] + len(forbidden[component]) + 1
            candidates = (
                range(label_count) if self.known[component] < 0 else [self.known[component]]
            )
            options = [
                label
                for label in candidates
                if label not in forbidden[component]
                and (capacity is None or capacity[label] >= counts[component])
            ]
            if not options:
                return None
            label = preferred[component] if preferred[component] in options else rng.choice(options)
            labels[component] = label
            if capacity is not None:
                capacity[label] -= counts[component]
            for neighbor in self.apart.indices[
                slice(*self.apart.indptr[component : component + 2])
            ]:
                forbidden[neighbor].add(label)
                heapq.heappush(queue, (-len(forbidden[neighbor]), tie_breaker, neighbor))
        return labels

    @cached_property
    def _milp_labels(self) -> np.ndarray:
        """Component labels from an integer program, which can also prove infeasibility."""
        count, k = len(self.known), self.space.slots
        first, second = sparse.triu(self.apart).nonzero()
        identity = sparse.eye_array(count, format="csr")
        constraints = [
            LinearConstraint(sparse.kron(identity, np.ones((1, k))), 1, 1),
            LinearConstraint(
                sparse.kron(identity[first] + identity[second], sparse.eye_array(k)), 0, 1
            ),
        ]
        if self.space.sizes is not None:
            sizes = sparse.kron(np.bincount(self.component)[None], sparse.eye_array(k))
            constraints.append(LinearConstraint(sizes, 0, self.space.sizes))
        fixed = (self.known[:, None] == np.arange(k)).ravel()
        result = milp(
            np.zeros(count * k),
            constraints=constraints,
            integrality=1,
            bounds=(fixed, 1),
            options={"time_limit": MILP_TIMEOUT_SECONDS},
        )
        if result.x is None:
            outcome = (
                "exists" if result.status == 2 else f"was found in {MILP_TIMEOUT_SECONDS} seconds"
            )
            size_clause = "" if self.space.sizes is None else " of the required sizes"
            raise InputError(
                f"No split into {k} clusters{size_clause} that satisfies the links of "
                f"{format_names(self._find_conflicting_items())} {outcome}."
            )
        return result.x.reshape(count, k).argmax(axis=1)

    def _find_conflicting_items(self) -> list[object]:
        """Return the linked items that remain after pruning components of degree below k."""
        remaining = np.ones(len(self.known), bool)
        while self.space.sizes is None:
            prunable = (
                remaining
                & (self.known < 0)
                & (self.apart @ remaining.astype(int) < self.space.slots)
            )
            if not prunable.any():
                break
            remaining &= ~prunable
        linked = np.diff(self.space.links.indptr)[self.members] > 0
        return list(self.space.items[self.members[remaining[self.component] & linked]])

    def _fill_empty_clusters(self, labels: np.ndarray, rng: np.random.Generator) -> None:
        """Move a component to each empty cluster that the unlinked items cannot fill."""
        k, free_count = self.space.slots, self.space.n - len(self.members)
        for empty in np.setdiff1d(np.arange(k), labels)[free_count:]:
            donors = np.flatnonzero((self.known < 0) & (np.bincount(labels)[labels] > 1))
            if not len(donors):
                raise InputError(
                    f"`known` constrains {format_names(self.space.items[self.members])} and leaves "
                    f"too few items to fill k = {k} clusters."
                )
            labels[rng.choice(donors)] = empty
