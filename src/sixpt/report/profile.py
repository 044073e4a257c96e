"""The figure of a profile likelihood."""

import numpy as np
from matplotlib.figure import Figure

from sixpt.formats.chains import latex, to_getdist
from sixpt.inference.profile import Profile
from sixpt.report.figures import COLOURS, panels


def profile_figure(profile: Profile) -> Figure:
    """Delta chi^2, and the likelihood that it implies beside any marginal posterior."""
    figure, [[left, right]] = panels(1, 2, size=(4.4, 3.4), sharex=True)
    values, curve = profile.curve()
    left.plot(values, curve, color=COLOURS[0])
    left.plot(profile.values, profile.delta_chi2, "o", color=COLOURS[0], markersize=4)
    left.axhline(1, color="0.6", linewidth=0.7, linestyle="--")
    left.set(ylabel=r"$\Delta\chi^2$", ylim=(0, None))
    right.plot(values, np.exp(-curve / 2), color=COLOURS[0], label="profile")
    if (samples := profile.marginal) is not None:
        ends = {"x": (samples.min(), samples.max())}
        density = to_getdist({"x": samples[None]}, bounds=ends).get1DDensity("x")
        right.plot(density.x, density.P / density.P.max(), color=COLOURS[1], label="marginal")
        right.legend(frameon=False)
    right.set(ylabel="relative to the peak", ylim=(0, 1.08))
    for axes in (left, right):
        axes.set_xlabel(f"${latex(profile.name)}$")
        axes.locator_params(axis="x", nbins=5)
    return figure
