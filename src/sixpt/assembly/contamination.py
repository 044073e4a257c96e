"""From the config's `data.psf` section to the change in the data."""

from collections.abc import Callable

import numpy as np

from sixpt.config.contamination import PsfContamination
from sixpt.formats.registry import locate
from sixpt.measure.contamination import contamination, plus_two_sigma
from sixpt.measure.psf_fit import PsfFit, fit_coefficients
from sixpt.runtime.errors import ConfigError, DataError
from sixpt.survey.survey import Survey


def psf_shift(
    section: PsfContamination | None, survey: Survey, precision: Callable[[], np.ndarray]
) -> np.ndarray:
    """What to add to the data on the survey's rows. Only +2 sigma asks for their `precision`."""
    rows = survey.rows
    if section is None:
        return np.zeros(len(rows))
    fit = _read_fit(section)
    check_compatible(fit, survey, "data.psf")
    try:
        at_best_fit = (section.add or section.subtract) == "best_fit"
        coefficients = fit.mean if at_best_fit else plus_two_sigma(fit, rows, precision())
        return contamination(fit, rows, coefficients) * (1 if section.add else -1)
    except DataError as error:
        raise DataError(f"data.psf: {error}") from None


def psf_notes(section: PsfContamination | None) -> list[str]:
    if section is None:
        return []
    level = "best-fit" if (section.add or section.subtract) == "best_fit" else "+2 sigma"
    action = "added to" if section.add else "subtracted from"
    return [f"The {level} PSF contamination is {action} the data."]


def check_compatible(fit: PsfFit, survey: Survey, field: str) -> None:
    if not {"xi_plus", "xi_minus"} & set(survey.rows.probes):
        raise ConfigError(f"{field}: PSF errors change only xi_plus and xi_minus. None is kept.")
    if len(fit.mean) != len(survey.sources):
        raise ConfigError(
            f"{field}: the PSF fit has {len(fit.mean)} source bins, but the data have "
            f"{len(survey.sources)}. Fit the same bins, in the same order."
        )


def _read_fit(section: PsfContamination) -> PsfFit:
    if section.file:
        return PsfFit.load(locate(section.file))
    from sixpt.measure.psf_files import read_statistics  # astropy is slow to import

    assert section.rho is not None
    return fit_coefficients(*read_statistics(locate(section.rho), list(map(locate, section.tau))))
