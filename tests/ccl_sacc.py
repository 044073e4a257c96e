"""CCL's prediction for a SACC file, read with the sacc package alone: Limber, with no RSD."""

from functools import cache

import numpy as np
import pyccl as ccl
import sacc
from scipy.interpolate import CubicSpline

from sixpt.survey.rows import CMB

_CORRELATIONS = {"xi_plus": "GG+", "xi_minus": "GG-", "xi_t": "NG", "density_xi": "NN"}
_ELL = np.unique(np.r_[2:40, np.geomspace(40, 300_000, 330).astype(int)])


@cache
def cosmology(Omega_m, Omega_b, H0, As_1e9, n_s, mnu):
    h = H0 / 100
    neutrinos = mnu * (3.046 / 3) ** 0.75 / 94.0708 / h**2
    return ccl.Cosmology(
        Omega_c=Omega_m - Omega_b - neutrinos,
        Omega_b=Omega_b,
        h=h,
        A_s=As_1e9 * 1e-9,
        n_s=n_s,
        m_nu=mnu,
        mass_split="equal",
        Neff=3.046,
        transfer_function="boltzmann_camb",
        matter_power_spectrum="camb",
        extra_parameters={"camb": {"halofit_version": "takahashi", "kmax": 200}},
    )


def model_of(analysis):
    """On the kept rows, at the fiducial point. Only bin numbers and angular edges are sixpt's."""
    file = sacc.Sacc.load(analysis.config.data.file)
    bins = {name: tracer for tracer, name in analysis.observation.file.names.items()}
    bins |= {name: CMB for name, tracer in file.tracers.items() if hasattr(tracer, "beam")}
    limits = np.array([row[3:] for row in analysis.observation.whole.rows])
    return predict(file, {"A_IA": 0} | analysis.fiducial, bins, limits)[analysis.observation.kept]


def predict(file, params, bins, angular_limits=None):
    """`bins` maps tracer names to sixpt's tracers. Angles need (rows, 2) limits [arcmin]."""
    cosmo = cosmology(*(params[k] for k in ("Omega_m", "Omega_b", "H0", "As_1e9", "n_s", "mnu")))
    tracers = {name: _tracer(cosmo, file.tracers[name], bins[name], params) for name in bins}
    model = np.zeros(len(file))
    for data_type in file.get_data_types():
        for pair in file.get_tracer_combinations(data_type):
            index = file.indices(data_type, pair)
            first, second = (tracers[name] for name in pair)
            if "window" in file.data[index[0]].tags and "ell" in file.data[index[0]].tags:
                window = file.get_bandpower_windows(index)
                spectrum = _spectrum(cosmo, first, second, window.values)
                for name in pair:
                    if hasattr(tracer := file.tracers[name], "beam"):
                        spectrum *= np.interp(window.values, tracer.ell, tracer.beam)
                model[index] = spectrum @ window.weight
            else:
                kind = next(v for k, v in _CORRELATIONS.items() if data_type.endswith(k))
                model[index] = _bin_average(cosmo, first, second, kind, angular_limits[index])
    return model


def _tracer(cosmo, tracer, label, params):
    if label.kind == "cmb":
        return ccl.CMBLensingTracer(cosmo, z_source=1090, n_samples=2000)
    z, n = np.array(tracer.z, dtype=float), np.array(tracer.nz, dtype=float)
    ones = np.ones_like(z)
    if label.kind == "source":
        return ccl.WeakLensingTracer(cosmo, dndz=(z, n), ia_bias=(z, params["A_IA"] * ones))
    bias = params[f"bias_{label.bin}"] * ones
    return ccl.NumberCountsTracer(cosmo, dndz=(z, n), bias=(z, bias), has_rsd=False)


def _spectrum(cosmo, first, second, ell):
    nodes = np.r_[1, _ELL[: np.searchsorted(_ELL, ell.max()) + 3]]
    return CubicSpline(nodes, ccl.angular_cl(cosmo, first, second, nodes))(ell) * (ell > 0)


def _bin_average(cosmo, first, second, kind, limits):
    """Flat sky, averaged over each bin by area."""
    x, weights = np.polynomial.legendre.leggauss(5)
    theta = limits[:, :1] + np.diff(limits) * (x + 1) / 2
    ell = np.r_[1, _ELL]
    spectrum = ccl.angular_cl(cosmo, first, second, ell)
    xi = ccl.correlation(cosmo, ell=ell + 0.5, C_ell=spectrum, theta=theta.ravel() / 60, type=kind)
    return (xi.reshape(theta.shape) * theta) @ weights / (theta @ weights)
