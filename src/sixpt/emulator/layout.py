"""Which rows each network predicts, and how each parameter enters them."""

from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from sixpt.survey.rows import Pair, Rows, Tracer
from sixpt.theory.alignments import TATT_PARAMETERS
from sixpt.theory.tracers import BIN_PARAMETERS

Term = tuple[str, ...]  # a product of parameters


class Unit(NamedTuple):
    """One network's job. Its rows are a sum of `terms`, each times a function of the `inputs`."""

    rows: np.ndarray
    inputs: frozenset[str]
    terms: tuple[Term, ...]


def lay_out(rows: Rows, varied: Sequence[str], structured: bool) -> dict[str, list[Unit]]:
    """The networks, in named groups that have one shape. `varied` are the sampled parameters."""
    slow = set(varied) - set(calibrations(rows))
    shared = slow - {name for tracer in rows.tracers for name in _own_parameters(tracer)}

    def unit(members: np.ndarray, terms: tuple[Term, ...]) -> Unit:
        own = {name for tracer in rows[members].tracers for name in _own_parameters(tracer)}
        factors = {name for term in terms for name in term}
        return Unit(members, frozenset((shared | slow & own) - factors), terms)

    if not structured:
        return {name: [unit(np.flatnonzero(rows.probe == name), ((),))] for name in rows.probes}
    members: dict[Pair, list[int]] = {}
    for index, row in enumerate(rows):
        members.setdefault(row.pair, []).append(index)
    groups: dict[str, list[Unit]] = {}
    for (first, second), indices in members.items():
        sides = product(_linear_terms(first, slow), _linear_terms(second, slow))
        terms = tuple(dict.fromkeys(tuple(sorted(a + b)) for a, b in sides))
        group = groups.setdefault(f"{first.kind}-{second.kind}", [])
        group.append(unit(np.array(indices), terms))
    return groups


def calibrations(rows: Rows) -> list[str]:
    return [name for tracer in rows.tracers for name in calibration_term([tracer])]


def calibration_term(tracers: Sequence[Tracer]) -> Term:
    """The m whose 1 + m multiply the rows of these tracers."""
    return tuple(f"m_{tracer.bin}" for tracer in tracers if tracer.kind == "source")


def selectors(terms: Sequence[Sequence[Term]], names: Sequence[str]) -> np.ndarray:
    """(factors, networks, terms, 1 + names): each factor picks from [1, the values of `names`].

    Where a network has fewer terms than another, the rest are zero.
    """
    depth = max([1] + [len(term) for own in terms for term in own])
    picks = np.zeros((depth, len(terms), max(map(len, terms)), 1 + len(names)))
    for network, own in enumerate(terms):
        for index, term in enumerate(own):
            columns = [1 + names.index(name) for name in term] + [0] * (depth - len(term))
            picks[np.arange(depth), network, index, columns] = 1
    return picks


def _own_parameters(tracer: Tracer) -> list[str]:
    names = [f"{family}_{tracer.bin}" for family in BIN_PARAMETERS.get(tracer.kind, ())]
    return names + list(TATT_PARAMETERS) * (tracer.kind == "source")


def _linear_terms(tracer: Tracer, varied: Collection[str]) -> list[Term]:
    """The field is linear in these. A fixed factor is part of what the network learns."""
    terms: dict[str, list[Term]] = {
        "source": [("A_IA",), ("A_IA", "b_TA"), ("A2_IA",)],
        "lens": [(f"bias_{tracer.bin}",), (f"magnification_{tracer.bin}",)],
        "cmb": [],
    }
    reduced = [tuple(name for name in term if name in varied) for term in terms[tracer.kind]]
    return list(dict.fromkeys([(), *reduced]))
