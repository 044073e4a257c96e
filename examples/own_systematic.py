"""Two systematics of your own, each with a parameter, and what they cost in the error on S8."""

import sixpt

analysis = sixpt.load("demo")
on_xi_plus = analysis.rows.probe == "xi_plus"


def additive_shear(vector, params):
    """A constant residual of the PSF adds its square to xi_plus."""
    return vector + 1e-7 * params["c_squared"] * on_xi_plus


def cmb_foreground(spectra, params):
    """A bias of the CMB lensing map that grows with multipole, in its cross-spectra."""
    factor = 1 + params["foreground"] * spectra.ell / (spectra.ell + 1000)
    return {pair: factor * c for pair, c in spectra.items() if pair.count("cmb") == 1}


extended = analysis.with_systematic(additive_shear, {"c_squared": {"gaussian": [0, 3]}})
extended = extended.with_systematic(cmb_foreground, {"foreground": {"flat": [-1, 1]}}, of="spectra")

before, after = sixpt.forecast(analysis).sd, sixpt.forecast(extended).sd
print(f"The error on S8 grows by {after['S8'] / before['S8'] - 1:.1%}.")
for name in ("c_squared", "foreground"):
    print(f"The error on {name}: {after[name]:.2g}")
