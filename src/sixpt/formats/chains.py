"""GetDist's chain files, and its objects."""

import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import getdist
import numpy as np

from sixpt.runtime.files import write_text

Bounds = Mapping[str, tuple[float, float]]
HIDDEN_PREFIX = "offset_"  # of a blinded parameter, whose mean has been taken away

_LATEX = {
    "Omega_m": r"\Omega_\mathrm{m}",
    "Omega_b": r"\Omega_\mathrm{b}",
    "H0": "H_0",
    "As_1e9": r"10^9 A_\mathrm{s}",
    "n_s": r"n_\mathrm{s}",
    "mnu": r"\Sigma m_\nu",
    "sigma8": r"\sigma_8",
    "S8": "S_8",
    "A_IA": r"A_\mathrm{IA}",
    "eta_IA": r"\eta_\mathrm{IA}",
    "A2_IA": r"A_{2,\mathrm{IA}}",
    "eta2_IA": r"\eta_{2,\mathrm{IA}}",
    "b_TA": r"b_\mathrm{TA}",
    "w0": "w_0",
    "wa": "w_a",
    "tau": r"\tau",
    "A_cmb": r"A_\mathrm{CMB}",
    "P_act": r"P_\mathrm{ACT}",
    "Q": "Q",
    "dz_source_": r"\Delta z^\mathrm{s}",
    "dz_lens_": r"\Delta z^\mathrm{l}",
    "stretch_lens_": r"\sigma z^\mathrm{l}",
    "m_": "m",
    "bias_": "b",
    "magnification_": "C",
}

getdist.chains.print_load_details = False


def latex(name: str) -> str:
    if name in _LATEX:
        return _LATEX[name]
    if name.startswith(HIDDEN_PREFIX):
        return r"\delta " + latex(name.removeprefix(HIDDEN_PREFIX))
    family = name.rstrip("0123456789")
    if family in _LATEX:
        return f"{_LATEX[family]}_{{{name.removeprefix(family)}}}"
    return r"\mathrm{" + re.sub(r"\W|_", r"\\_", name) + "}"


def to_getdist(
    chains: Mapping[str, np.ndarray],
    derived: Collection[str] = (),
    bounds: Bounds | None = None,
    log_posterior: np.ndarray | None = None,
) -> getdist.MCSamples:
    """`chains` maps each name to a (chains, draws) array of equally weighted samples."""
    samples = np.stack(list(chains.values()), axis=-1)
    return getdist.MCSamples(
        samples=list(samples),
        loglikes=list(np.zeros(samples.shape[:2]) if log_posterior is None else -log_posterior),
        names=[name + "*" * (name in derived) for name in chains],
        labels=[latex(name) for name in chains],
        ranges={
            name: [limit if np.isfinite(limit) else None for limit in limits]
            for name, limits in (bounds or {}).items()
        },
    )


def write_chains(root: Path, samples: getdist.MCSamples) -> None:
    """ROOT_1.txt, ROOT_2.txt, ..., ROOT.paramnames and ROOT.ranges."""
    for number, chain in enumerate(samples.getSeparateChains(), 1):
        text = io.StringIO()
        np.savetxt(text, np.column_stack([chain.weights, chain.loglikes, chain.samples]), "%.10e")
        write_text(root.with_name(f"{root.name}_{number}.txt"), text.getvalue())
    write_text(root.with_suffix(".paramnames"), str(samples.paramNames))
    write_text(root.with_suffix(".ranges"), str(samples.ranges))
