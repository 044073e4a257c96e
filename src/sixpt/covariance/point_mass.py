"""Templates for the mass inside the smallest radius that the model of gamma_t describes."""

from collections.abc import Mapping

import numpy as np

from sixpt.covariance.fields import Fields
from sixpt.survey.rows import Rows
from sixpt.survey.survey import ARCMIN

PRIOR_MASS = 1e16  # the standard deviation of each lens bin's point mass [Msun/h]


def point_mass_lenses(rows: Rows) -> list[int]:
    """The lens bins that have a template."""
    return sorted({row.bin1 for row in rows if row.probe == "gamma_t"})


def lensing_only(params: Mapping[str, float]) -> dict[str, float]:
    """`params` with the alignments off, so that a source's kernel is its lensing efficiency."""
    return {**params, "A_IA": 0.0}


def point_mass_templates(rows: Rows, fields: Fields) -> np.ndarray:
    """(rows, lens bins): gamma_t = M q / (pi rho chi^2 theta^2), averaged over each angular bin.

    The source's lensing kernel q and the distance chi are each averaged over the lens bin. A mean
    of q / chi^2 would be ruled by the few lenses near z = 0, whose number is barely known.
    """
    lenses = point_mass_lenses(rows)
    templates = np.zeros((len(rows), len(lenses)))
    for (probe, (lens, source)), index in rows.segments.items():
        if probe == "gamma_t":
            weights = fields.galaxies[lens] * fields.d_chi
            efficiency, chi = weights @ fields.kernel[source], weights @ fields.chi
            amplitude = PRIOR_MASS * efficiency / (np.pi * fields.mean_density * chi**2)
            lower, upper = np.array([rows[i][3:] for i in index]).T * ARCMIN
            inverse_square = 2 * np.log(upper / lower) / (upper**2 - lower**2)
            templates[index, lenses.index(lens.bin)] = amplitude * inverse_square
    return templates
