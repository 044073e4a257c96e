"""The Gaussian covariance beside the scatter of simulated masked skies.

python benchmarks/covariance_skies.py [REALISATIONS]

Gaussian maps of one lens bin, one source bin and CMB lensing take white pixel noise and a mask.
Correlation functions are sums over pairs of pixels, and band powers are decoupled pseudo-spectra.
The signal fades out where the pixels stop resolving it, in the maps and in the prediction alike.
"""

import sys
from itertools import combinations_with_replacement, pairwise

import healpy as hp
import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from sixpt.covariance.fields import Fields
from sixpt.covariance.gaussian import Noise, gaussian_covariance
from sixpt.covariance.windows import Windows
from sixpt.numerics.wigner import bin_averaged_d
from sixpt.survey.footprint import Footprint, Sky
from sixpt.survey.redshifts import RedshiftDistribution
from sixpt.survey.rows import CMB, Row, Rows, Tracer
from sixpt.survey.survey import ARCMIN, Survey

NSIDE, L_MAX = 128, 256
EDGES = [70.0, 120.0, 180.0, 250.0]  # [arcmin]; narrower bins would feel the pixel lattice
BANDS = [(2, 19), (20, 79), (80, 139), (140, 199), (200, L_MAX)]  # the ends are not compared
SOURCE, LENS = Tracer("source", 1), Tracer("lens", 1)
WHITE = {SOURCE: 0.26**2 / 1.5 * ARCMIN**2, LENS: ARCMIN**2 / 0.15}
CMB_NOISE = 2e-7
PARAMS = {
    "Omega_m": 0.3, "Omega_b": 0.048, "H0": 69.0, "As_1e9": 2.1, "n_s": 0.97, "mnu": 0.06,
    "w0": -1.0, "wa": 0.0, "A_IA": 0.0, "eta_IA": 0.0, "dz_source_1": 0.0, "m_1": 0.0,
    "dz_lens_1": 0.0, "stretch_lens_1": 1.0, "bias_1": 1.7, "magnification_1": 0.0,
}  # fmt: skip
REAL = {"xi_plus": 1, "xi_minus": 1, "gamma_t": 1, "w": 1, "w_gk": 0, "w_sk": 0}  # second bin
HARMONIC = {"c_ss": 1, "c_gs": 1, "c_gg": 1, "c_gk": 0, "c_sk": 0, "c_kk": 0}
ROWS = Rows(
    [Row(probe, 1, b, *angles) for probe, b in REAL.items() for angles in pairwise(EDGES)]
    + [Row(p, int(p != "c_kk"), b, *band) for p, b in HARMONIC.items() for band in BANDS[1:-1]]
)


def masks():
    """A patch of 4300 deg2 with twelve holes, and the sky beyond a belt of +-19 degrees."""
    longitude, latitude = hp.pix2ang(NSIDE, np.arange(12 * NSIDE**2), lonlat=True)
    galaxies = (longitude < 140) & (latitude > 24) & (latitude < 74)
    holes = np.random.default_rng(0).choice(np.flatnonzero(galaxies), 12)
    for centre in np.transpose(hp.pix2vec(NSIDE, holes)):
        galaxies[hp.query_disc(NSIDE, centre, np.radians(1.5))] = False
    return galaxies, np.abs(latitude) > 19


class PairSums:
    """For each angular bin, the mean over pairs from a pixel of `first` to one of `second`."""

    def __init__(self, first, second):
        one, other = np.flatnonzero(first), np.flatnonzero(second)
        trees = [KDTree(np.transpose(hp.pix2vec(NSIDE, pixels))) for pixels in (one, other)]
        chords = 2 * np.sin(np.array(EDGES) * ARCMIN / 2)
        pairs = trees[0].sparse_distance_matrix(trees[1], chords[-1], output_type="ndarray")
        i, j = one[pairs["i"]], other[pairs["j"]]
        self.bins = [
            (i[chosen], j[chosen])
            for chosen in ((pairs["v"] > low) & (pairs["v"] <= up) for low, up in pairwise(chords))
        ]

    def estimator(self, spin_first, spin_second):
        """A function of two maps, whose spins are turned to the line that joins each pair."""
        matrices = []
        for i, j in self.bins:
            phase = spin_first * _bearing(i, j) + spin_second * _bearing(j, i)
            weights = np.exp(-1j * phase) if phase.any() else np.ones(len(i))
            matrices.append(csr_array((weights / len(i), (i, j)), shape=(12 * NSIDE**2,) * 2))
        return lambda one, other: [(one @ (matrix @ other)).real for matrix in matrices]


def _bearing(start, end):
    """The direction from one pixel to another, from e_theta towards e_phi."""
    (theta, phi), (theta2, phi2) = hp.pix2ang(NSIDE, start), hp.pix2ang(NSIDE, end)
    south = np.cos(theta) * np.sin(theta2) * np.cos(phi2 - phi) - np.sin(theta) * np.cos(theta2)
    return np.arctan2(np.sin(theta2) * np.sin(phi2 - phi), south)


def decoupling(mask, *spins):
    """(bands, ell) weights on a pseudo-spectrum that undo the mask's coupling between bands.

    For shear, `spins` is (2, 2) to decouple EE + BB, or (2, -2) for EE - BB.
    """
    footprint = Footprint.from_mask(mask, hp.anafast(mask * 1.0, iter=0))
    rings, ell = list(pairwise(np.linspace(0, np.pi, 3000))), np.arange(L_MAX + 1)
    d = np.array([bin_averaged_d(spins, *ring, L_MAX) for ring in rings])
    pairs = [
        footprint.pair_fraction(near / ARCMIN, far / ARCMIN) * (np.cos(near) - np.cos(far))
        for near, far in rings
    ]
    coupling = footprint.f_sky * (d.T * pairs) @ d * (ell + 0.5)
    member = np.array([(ell >= low) & (ell <= up) for low, up in BANDS])
    mean = member * (ell + 0.5) / (member @ (ell + 0.5))[:, None]
    return np.linalg.solve(mean @ coupling @ member.T, mean)[1:-1]


def simulate(spectra, galaxies, cmb, count):
    """(count, rows) measurements."""
    inside, across = PairSums(galaxies, galaxies), PairSums(galaxies, cmb)
    xi_plus, xi_minus = inside.estimator(2, -2), inside.estimator(2, 2)
    gamma_t, w = inside.estimator(0, 2), inside.estimator(0, 0)
    w_gk, w_sk = across.estimator(0, 0), across.estimator(2, 0)
    ell, emm = hp.Alm.getlm(L_MAX)
    signal, order = spectra(np.arange(L_MAX + 1).clip(1)), (SOURCE, LENS, CMB)
    matrix = np.array([[signal[a, b] + CMB_NOISE * (a == b == CMB) for a in order] for b in order])
    mixing = np.linalg.cholesky(matrix.T + 1e-30 * np.eye(3))[ell] * (ell > 0)[:, None, None]
    scatter = {t: np.sqrt(level / hp.nside2pixarea(NSIDE)) for t, level in WHITE.items()}
    scalar, mixed, plus, minus = (
        decoupling(galaxies, *spins) for spins in ((0, 0), (2, 0), (2, 2), (2, -2))
    )
    wide = decoupling(cmb, 0, 0)
    rng, results = np.random.default_rng(1), []
    for _ in range(count):
        real, imaginary = rng.standard_normal((2, len(ell), 3))
        unit = np.where(emm[:, None] == 0, real, (real + 1j * imaginary) / 2**0.5)
        e, g, k = np.ascontiguousarray(np.einsum("mab,mb->am", mixing, unit))
        noise = rng.standard_normal((3, len(cmb)))
        q, u = (
            hp.alm2map_spin([e, 0 * e], NSIDE, 2, L_MAX) + scatter[SOURCE] * noise[:2]
        ) * galaxies
        delta = (hp.alm2map(g, NSIDE) + scatter[LENS] * noise[2]) * galaxies
        kappa, shear = hp.alm2map(k, NSIDE), -(q + 1j * u)  # positive if tangential
        real_space = [
            xi_plus(shear, shear.conj()), xi_minus(shear, shear), gamma_t(delta, shear),
            w(delta, delta), w_gk(delta, kappa), w_sk(shear, kappa),
        ]  # fmt: skip
        e, b = hp.map2alm_spin([q, u], 2, L_MAX)
        maps = delta, kappa * galaxies, kappa * cmb
        g, k, all_k = (hp.map2alm(field, L_MAX, iter=0) for field in maps)
        ee, bb = hp.alm2cl(e), hp.alm2cl(b)
        harmonic = [
            (plus @ (ee + bb) + minus @ (ee - bb)) / 2, mixed @ hp.alm2cl(g, e),
            scalar @ hp.alm2cl(g), scalar @ hp.alm2cl(g, k), mixed @ hp.alm2cl(e, k),
            wide @ hp.alm2cl(all_k),
        ]  # fmt: skip
        results.append(np.concatenate(real_space + harmonic))
    return np.array(results)


def predict(galaxies, cmb):
    """The spectra to simulate, and the covariance that sixpt gives for them."""
    sources, lenses = (RedshiftDistribution.gaussian(*n, "") for n in ((0.9, 0.2), (0.5, 0.07)))
    survey = Survey((sources,), (lenses,), ROWS, cmb_filter=np.ones(L_MAX + 1))
    windows = Windows(survey, 1.0)
    fields = Fields(survey, PARAMS, windows.ell_max, 1.0)

    def spectra(ell):
        fade = np.clip((L_MAX - ell) / 56, 0, 1)
        return {pair: values * fade for pair, values in fields.spectra(ell).items()}

    patch, wide = (Footprint.from_mask(m, hp.anafast(m * 1.0, iter=0)) for m in (galaxies, cmb))
    noise = Noise(WHITE, np.full(L_MAX + 1, CMB_NOISE))
    return spectra, gaussian_covariance(ROWS, windows, spectra, noise, Sky(patch, wide, patch))


def block_scores(samples, covariance, one, other):
    """(measured - predicted) / sampling error, for each distinct entry of one block."""
    variance = np.diag(covariance)
    error = np.sqrt((np.outer(variance, variance) + covariance**2) / (len(samples) - 1))
    scores = (np.cov(samples.T) - covariance) / error
    block = scores[np.ix_(ROWS.probe == one, ROWS.probe == other)]
    return block[np.triu_indices(len(block))] if one == other else block.ravel()


def main(count):
    galaxies, cmb = masks()
    spectra, covariance = predict(galaxies, cmb)
    samples = simulate(spectra, galaxies, cmb, count)
    ratio = samples.std(axis=0, ddof=1) / np.sqrt(np.diag(covariance))
    print(f"{count} skies, {galaxies.mean() * 41253:.0f} deg2; CMB f_sky {cmb.mean():.2f}")
    print(f"Scatter / predicted error bar, each +- {(2 * count) ** -0.5:.3f}")
    for probe in ROWS.probes:
        print(f"  {probe:<9}", *(f"{value:.3f}" for value in ratio[ROWS.probe == probe]))
    print("Entries in units of their sampling error (rms 1 is agreement)")
    blocks = list(combinations_with_replacement(ROWS.probes, 2))
    groups = {
        "real, same probe": [(a, b) for a, b in blocks if a == b and a in REAL],
        "real x real": [(a, b) for a, b in blocks if a != b and b in REAL],
        "bands, same probe": [(a, b) for a, b in blocks if a == b and a in HARMONIC],
        "bands x bands": [(a, b) for a, b in blocks if a != b and a in HARMONIC],
        "real x bands": [(a, b) for a, b in blocks if a in REAL and b in HARMONIC],
    }
    for name, group in groups.items():
        scores = np.concatenate([block_scores(samples, covariance, *block) for block in group])
        rms, worst = np.sqrt(np.mean(scores**2)), np.abs(scores).max()
        print(f"  {name:<18}{len(scores):4} entries, rms {rms:.2f}, largest {worst:.1f}")
    return samples, covariance


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
