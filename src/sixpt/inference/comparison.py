"""The tension between each pair of posteriors, and whether it allows combining them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from sixpt.inference.compared import Compared, Source, compared
from sixpt.inference.run import PLANE, Run
from sixpt.inference.tension import flow_tension, gaussian_tension, mahalanobis_shift
from sixpt.likelihood.posterior import SURVEY
from sixpt.runtime.cache import cached
from sixpt.runtime.errors import SixptError, suggest
from sixpt.runtime.progress import progress_reports

TENSION_VERSION = 1
THRESHOLD = 3.0  # [sigma]
MOST_PARAMETERS, MOST_RUNS = 12, 40

_COSMOLOGY = ("Omega_m", "Omega_b", "H0", "n_s", "mnu", "w0", "wa")
_AMPLITUDES = ("S8", "sigma8", "As_1e9")


@dataclass(frozen=True)
class PairTension:
    """Every number is a count of sigma, without a sign."""

    first: str
    second: str
    parameters: tuple[str, ...]
    n_sigma: float
    uncertainty: float
    gaussian: float
    shift_2d: float | None  # in Omega_m and S8; None if either lacks one
    shift_s8: float | None  # None also if either is blind
    shared_data: tuple[str, ...] | None  # None if a chain does not record its data
    converged: bool  # whether the flows overlap enough for `n_sigma` to be found

    @property
    def verdict(self) -> str:
        if self.shared_data:
            return "share data"
        if not self.converged:
            return "unreliable"
        return "consistent" if self.n_sigma < THRESHOLD else "in tension"


@dataclass(frozen=True)
class Tensions:
    """Indexed by two labels, in either order."""

    labels: tuple[str, ...]
    pairs: tuple[PairTension, ...]
    warnings: tuple[str, ...]

    def __getitem__(self, labels: tuple[str, str]) -> PairTension:
        for label in labels:
            if label not in self.labels:
                raise SixptError(f"No run has the label '{label}'. {suggest(label, self.labels)}")
        return {frozenset((p.first, p.second)): p for p in self.pairs}[frozenset(labels)]

    def to_dict(self) -> dict[str, Any]:
        pairs = [asdict(pair) | {"verdict": pair.verdict} for pair in self.pairs]
        return {"version": TENSION_VERSION, **asdict(self), "pairs": pairs}


def tension(
    runs: Sequence[Source] | Mapping[str, Source],
    parameters: Sequence[str] | None = None,
    *,
    burn_in: float = 0.0,
    rename: Mapping[str, str] | None = None,
    progress: bool = False,
) -> Tensions:
    """Compares every pair of `runs`: Runs, GetDist's MCSamples, or paths. A dict labels them.

    `parameters` defaults to the cosmological ones that both of a pair vary. `burn_in` is the share
    of rows to drop from each GetDist file, and `rename` maps other codes' names to sixpt's.
    """
    sources = _labelled(runs)
    if not 0 <= burn_in < 1:
        raise SixptError("The burn-in is a share of each chain, from 0 to below 1, like 0.3.")
    posteriors = [compared(source, label, burn_in, rename) for label, source in sources.items()]
    for old in rename or {}:
        if not any(old in each.renamed for each in posteriors):
            raise SixptError(f"Cannot rename {old}: no GetDist chain varies a parameter so named.")
    files = [each for each in posteriors if isinstance(sources[each.label], str | Path)]
    if burn_in and all(each.data_sets is not None for each in files):
        raise SixptError("The burn-in is only dropped from other codes' files. Leave it out.")
    jobs = [(*two, _parameters(*two, parameters)) for two in combinations(posteriors, 2)]
    pairs: list[PairTension] = []
    with progress_reports(progress and len(jobs) > 1) as report:
        for job in jobs:
            report(f"Pair {len(pairs) + 1} of {len(jobs)}", len(pairs) / len(jobs))
            pairs.append(_pair(*job))
    return Tensions(tuple(sources), tuple(pairs), tuple(_warnings(posteriors, pairs)))


def omega_m_s8_shift(first: Source, second: Source) -> float:
    """The Mahalanobis distance between the means, in the sum of the covariances. It is instant."""
    one, other = (compared(source, label) for label, source in _labelled([first, second]).items())
    return mahalanobis_shift(one.chain(PLANE), other.chain(PLANE))


def _labelled(runs: Sequence[Source] | Mapping[str, Source]) -> dict[str, Source]:
    if not isinstance(runs, Mapping | list | tuple) or not 2 <= len(runs) <= MOST_RUNS:
        raise SixptError(f"A tension takes a list of 2 to {MOST_RUNS} runs or chains.")
    if isinstance(runs, Mapping):
        return dict(runs)
    paths = [run.folder if isinstance(run, Run) else run for run in runs]
    labels = [
        str(path) if isinstance(path, str | Path) else f"run {number}"
        for number, path in enumerate(paths, 1)
    ]
    if len(set(labels)) < len(labels):
        raise SixptError(f"{max(labels, key=labels.count)}: is given twice. Give each run once.")
    short = [Path(label).name for label in labels]
    distinct = all(short) and len(set(short)) == len(short)
    return dict(zip(short if distinct else labels, runs, strict=True))


def _parameters(first: Compared, second: Compared, asked: Sequence[str] | None) -> tuple[str, ...]:
    """Checks them in both, so that a mistake is reported before any flow is fitted."""
    if asked is None:
        names = _default_parameters(first, second)
    else:
        names = (asked,) if isinstance(asked, str) else tuple(dict.fromkeys(asked))
    if not 0 < len(names) <= MOST_PARAMETERS:
        raise SixptError(
            f"{first.label} and {second.label}: have {len(names)} parameters to compare, but need "
            f"1 to {MOST_PARAMETERS}. Choose them with --parameter, or match names with --rename."
        )
    for each in (first, second):
        each.chain(names)
    return names


def _default_parameters(first: Compared, second: Compared) -> tuple[str, ...]:
    """The cosmological ones, with one amplitude; failing those, all that both sample."""
    shared = [name for name in first.columns if name in second.columns]
    converted = first.converted | second.converted
    amplitudes = sorted((n for n in _AMPLITUDES if n in shared), key=converted.__contains__)
    cosmology = (*amplitudes[:1], *(name for name in _COSMOLOGY if name in shared))
    return cosmology or tuple(n for n in shared if n not in first.derived | second.derived)


def _pair(first: Compared, second: Compared, names: tuple[str, ...]) -> PairTension:
    def shift(*axes: str) -> float | None:
        known = set(axes) <= first.columns.keys() & second.columns.keys()
        return mahalanobis_shift(first.chain(axes), second.chain(axes)) if known else None

    chains = first.chain(names), second.chain(names)
    flow = cached("tension", chains, lambda: flow_tension(*chains)._asdict())
    return PairTension(
        first=first.label,
        second=second.label,
        parameters=names,
        n_sigma=float(flow["n_sigma"]),
        uncertainty=float(flow["uncertainty"]),
        gaussian=gaussian_tension(*chains),
        shift_2d=shift(*PLANE),
        shift_s8=None if first.blind or second.blind else shift("S8"),
        shared_data=_shared_data(first, second),
        converged=bool(flow["converged"]),
    )


def _shared_data(first: Compared, second: Compared) -> tuple[str, ...] | None:
    if first.data_sets is None or second.data_sets is None:
        return None
    others = {mark for marks in second.data_sets.values() for mark in marks}
    return tuple(name for name, marks in first.data_sets.items() if others & set(marks))


def _warnings(posteriors: Sequence[Compared], pairs: Sequence[PairTension]) -> Iterable[str]:
    for each in posteriors:
        yield from each.warnings
    surveys = {each.label for each in posteriors if SURVEY in (each.data_sets or ())}
    for pair in pairs:
        both = f"{pair.first} and {pair.second}"
        if pair.shared_data:
            yield (
                f"{both} share data ({', '.join(pair.shared_data)}). The metric assumes that they "
                "do not, so it understates their difference. Do not multiply their posteriors."
            )
        elif {pair.first, pair.second} <= surveys:
            yield (
                f"{both} use different two-point data. If these cover the same sky they are "
                "correlated, and the metric assumes that they are not."
            )
        if pair.n_sigma < THRESHOLD <= (pair.shift_2d or 0):
            yield (
                f"{both} are {pair.shift_2d:.1f} sigma apart in Omega_m and S8. Parameters in "
                "which they agree dilute n_sigma: compare these two alone before you combine them."
            )
        if not pair.converged:
            yield f"{both} barely overlap, so n_sigma is unreliable. See the Gaussian estimate."
    if unknown := [each.label for each in posteriors if each.data_sets is None]:
        yield (
            f"There is no record of the data in {', '.join(unknown)}. Check that no two runs "
            "share any: the metric assumes that they do not."
        )
