from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
import pytest

import clusterable as cl


@dataclass(frozen=True, eq=False)
class Crowding(cl.extend.Energy):
    work = 10.0

    def expression(self, labels, parameters):
        return pt.eq(labels[:, None], labels).sum()


class UnitState(NamedTuple):
    size: float


def sum_squared_sizes(arrays, replica, labels, sizes, parameters):
    total = 0.0
    for size in sizes:
        total += arrays.size * size**2
    return total


def get_constant_energy(arrays, replica, labels, sizes, parameters):
    return 7.0


def skip_move(arrays, replica, labels, sizes, item, other):
    pass


def test_register_kernel_twice_replaces_compiled_code():
    points = cl.extend.as_points(np.arange(4.0)[:, None] / 3, "crowding")
    energy = Crowding("crowding", points, cl.extend.label_space(points.items, 2))
    model = cl.extend.as_model(energy, 1.0)
    for rebuild, expected in (get_constant_energy, 7), (sum_squared_sizes, 10):
        moves = {"rebuild": rebuild, "price": skip_move, "commit": skip_move}
        cl.extend.register_kernel(Crowding, UnitState, lambda *_: UnitState(1.0), **moves)
        assert cl.energy(model, [0, 0, 0, 1]) == expected
    assert model.compile_logp()({"z": np.int8([0, 0, 0, 1])}) == pytest.approx(-10)
