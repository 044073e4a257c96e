"""Data files made with sacc and astropy alone, as another survey would make them."""

import numpy as np
import sacc
from astropy.io import fits

Z = np.arange(0.005, 2.0, 0.01)
EDGES = np.geomspace(10, 100, 4)  # arcmin
COSMOLOGY = {"Omega_m": 0.3, "Omega_b": 0.048, "H0": 69, "As_1e9": 2.1, "n_s": 0.97, "mnu": 0.06}


def bump(mean, sd=0.1, z=Z):
    return np.exp(-0.5 * ((z - mean) / sd) ** 2)


def correlated(sigma, seed=0):
    """A covariance in which every pair of rows is correlated, so that their order matters."""
    mixing = np.random.default_rng(seed).normal(size=(len(sigma), 2 * len(sigma)))
    return np.corrcoef(mixing) * np.outer(sigma, sigma)


def windows(edges=(20, 60, 150, 400)):
    ell = np.arange(edges[-1])
    weights = np.array([(ell >= a) & (ell < b) for a, b in zip(edges, edges[1:])]).T  # noqa: B905, RUF007
    return sacc.BandpowerWindow(ell, weights / weights.sum(axis=0))


def real_points(data_type, first, second, unit=1.0, edges=EDGES):
    """Each point is (type, tracers, tags)."""
    limits = zip(edges[:-1] / unit, edges[1:] / unit, strict=True)
    return [
        (data_type, (first, second), {"theta": (a * b) ** 0.5, "window": sacc.TopHatWindow(a, b)})
        for a, b in limits
    ]


def band_points(data_type, first, second, window=None):
    window = window or windows()
    centres = window.values @ window.weight / window.weight.sum(axis=0)
    return [
        (data_type, (first, second), {"ell": ell, "window": window, "window_ind": index})
        for index, ell in enumerate(centres)
    ]


def write_sacc(path, points, galaxies, maps=None, values=None, covariance=None, quantities=None):
    """`galaxies` has each tracer's n(z) on Z, or (z, n); `maps` each CMB lensing map's beam."""
    file, quantities = sacc.Sacc(), quantities or {}
    for name, n in galaxies.items():
        z, n = n if isinstance(n, tuple) else (Z, n)
        file.add_tracer("NZ", name, z, n, quantity=quantities.get(name, "generic"))
    for name, beam in (maps or {}).items():
        quantity = quantities.get(name, "cmb_convergence")
        file.add_tracer("Map", name, 0, np.arange(len(beam)), beam, quantity=quantity)
    values = 1e-6 * (1 + np.arange(len(points))) if values is None else values
    for (data_type, tracers, tags), value in zip(points, values, strict=True):
        file.add_data_point(data_type, tracers, float(value), **tags)
    file.add_covariance(correlated(np.abs(values)) if covariance is None else covariance)
    (file.save_hdf5 if path.suffix == ".hdf5" else file.save_fits)(str(path), overwrite=True)
    return path


def extension(name, codes, kernels, pairs, unit="arcmin", per=1.0, edges=EDGES, limits=True):
    rows = [(i, j, a / per, b / per) for i, j in pairs for a, b in zip(edges, edges[1:])]  # noqa: B905, RUF007
    first, second, low, high = map(np.array, zip(*rows, strict=True))
    angles = {"ANG": np.sqrt(low * high)} | ({"ANGLEMIN": low, "ANGLEMAX": high} if limits else {})
    hdu = fits.BinTableHDU.from_columns(
        [
            fits.Column("BIN1", "K", array=first),
            fits.Column("BIN2", "K", array=second),
            fits.Column("VALUE", "D", array=1e-6 * (len(name) + np.arange(len(rows)))),
            *(fits.Column(key, "D", unit=unit, array=value) for key, value in angles.items()),
        ],
        name=name,
    )
    hdu.header.update({"2PTDATA": True, "QUANT1": codes[0], "QUANT2": codes[1]})
    hdu.header.update(KERNEL_1=kernels[0], KERNEL_2=kernels[1], WINDOWS="SAMPLE")
    return hdu


def write_twopoint(path, extensions, tables, block_order=None):
    """The covariance is diagonal, with each row's value as its error."""
    hdus = [fits.PrimaryHDU(), *extensions]
    for name, densities in tables.items():
        columns = {"Z_LOW": Z - 0.005, "Z_MID": Z, "Z_HIGH": Z + 0.005}
        columns |= {f"BIN{i}": n for i, n in enumerate(densities, 1)}
        table = [fits.Column(key, "D", array=value) for key, value in columns.items()]
        hdus.append(fits.BinTableHDU.from_columns(table, name=name))
    blocks = [extensions[i] for i in block_order or range(len(extensions))]
    matrix = fits.ImageHDU(np.diag(np.concatenate([b.data["VALUE"] for b in blocks]) ** 2))
    matrix.header.update(EXTNAME="COVMAT", COVDATA=True)
    for index, block in enumerate(blocks):
        start = sum(len(earlier.data) for earlier in blocks[:index])
        matrix.header.update({f"NAME_{index}": block.name, f"STRT_{index}": start})
    fits.HDUList([*hdus, matrix]).writeto(path, overwrite=True)
    return path


def settings(path, lenses=0, **data):
    """Overrides that turn the demo into a Limber analysis of a file, with nothing sampled."""
    return {
        "survey": None,
        "cuts": None,
        "covariance": None,
        "baryons": None,
        "blind": False,
        "projection": {"non_limber": "none"},
        "data": {"file": str(path), **data},
        "parameters": COSMOLOGY | {f"bias_{i}": 1 + i / 10 for i in range(1, lenses + 1)},
    }
