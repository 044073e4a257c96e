"""A first config for a data file."""

import json
from pathlib import Path
from textwrap import wrap
from typing import Any

import numpy as np

from sixpt.assembly.observation import fiducial_distance
from sixpt.config.survey import CmbMap, DataSection
from sixpt.formats.datafile import DataFile
from sixpt.runtime.errors import DataError
from sixpt.survey.cuts import ScaleCut
from sixpt.survey.rows import CMB, Rows, Tracer
from sixpt.tasks.sources import Overrides, is_config, open_file

# Each probe's cut as (unit, min, max), and what limits it.
_CUTS = {
    "xi_plus": ("arcmin", 2.5, None, "baryons"),
    "xi_minus": ("arcmin", 2.5, None, "baryons"),
    "gamma_t": ("mpc_h", 6, None, "linear bias, with the point mass"),
    "w": ("mpc_h", 8, None, "linear bias"),
    "w_gk": ("mpc_h", 6, None, "linear bias"),
    "w_sk": ("arcmin", 14, None, "baryons and foregrounds"),
    "c_ss": ("ell", None, 3000, "baryons"),
    "c_gs": ("k_h_mpc", None, 0.3, "linear bias"),
    "c_gg": ("k_h_mpc", None, 0.2, "linear bias"),
    "c_gk": ("k_h_mpc", None, 0.3, "linear bias"),
    "c_sk": ("ell", None, 2000, "baryons and foregrounds"),
    "c_kk": ("ell", None, 2000, "baryons and foregrounds"),
}
_COSMOLOGY = {  # fiducial, and flat prior
    "Omega_m": (0.3, [0.1, 0.9]),
    "Omega_b": (0.048, [0.03, 0.07]),
    "H0": (69, [55, 91]),
    "As_1e9": (2.1, [0.5, 5.0]),
    "n_s": (0.97, [0.87, 1.07]),
}


def starter_config(file: str | Path, overrides: Overrides = None) -> str:
    """Commented YAML for a SACC, two-point FITS or CosmoLike .dataset file.

    `overrides` takes the keys that say how to read the file, like "data.angle_unit".
    """
    if is_config(file):
        raise DataError(f"{file}: is a config already. Give a data file, or run this as it is.")
    data, section, cmb_map = open_file(file, overrides, decide=True)
    kept = _kept_rows(data, file)
    parts = [
        _head(data, file),
        _data(data, section, cmb_map),
        _cuts(data),
        _covariance(data, kept),
        _baryons(kept),
        ["omega_b_h2_range: [0.005, 0.04]"],
        _parameters(data, kept),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _yaml(value: Any) -> str:
    return json.dumps(value)  # which is YAML too, and quotes whatever a file calls things


def _comment(text: str) -> str:
    return "# " + " ".join(text.split())


def _kept_rows(data: DataFile, file: str | Path) -> Rows:
    survey = data.survey
    distance = fiducial_distance({"Omega_m": _COSMOLOGY["Omega_m"][0]})
    kept = np.ones(len(survey.rows), dtype=bool) if data.mask is None else data.mask.copy()
    for probe in survey.rows.probes:
        unit, low, high, _ = _CUTS[probe]
        kept &= ScaleCut(probe, (), unit, low or 0, high or np.inf).keeps(survey, distance, probe)
    if not kept.any():
        raise DataError(
            f"{file}: all its rows are masked, or at scales too small for the model. Check the "
            "unit of its angles (data.angle_unit)."
        )
    return survey.rows[kept]


def _head(data: DataFile, file: str | Path) -> list[str]:
    return [
        _comment(f"A first config for {Path(file).name} ({data.format})."),
        "# Before you publish, settle each line marked CHECK: the file cannot tell us these.",
        f"title: {_yaml(Path(file).name)}",
        "blind: false  # CHECK: true hides the cosmological results until you unblind",
    ]


def _data(data: DataFile, section: DataSection, cmb_map: CmbMap | None) -> list[str]:
    lines = ["data:", f"  file: {_yaml(section.file)}"]
    if data.dropped:
        lines += [f"  {_comment(f'{name} ({why})')}" for name, why in data.dropped.items()]
        lines.append(f"  drop: {_yaml(list(data.dropped))}")
    if data.redshift_tables:
        guessed = "  # CHECK: the only table that fits" * (not section.redshift_tables)
        lines.append(f"  redshift_tables: {_yaml(dict(data.redshift_tables))}{guessed}")
    lines += [f"  {k}: {v}" for k in ("angle_unit", "angles_are") if (v := getattr(section, k))]
    for note in data.notes:
        lines += [
            f"  # {line}"
            for line in wrap(
                " ".join(note.split()), 96, break_long_words=False, break_on_hyphens=False
            )
        ]
    if cmb_map:
        lines += ["", "survey:", f"  cmb_map: {_yaml(cmb_map.model_dump(exclude_none=True))}"]
    elif any("survey.cmb_map" in why for why in data.dropped.values()):
        lines += [
            "",
            "# To fit the CMB lensing rows, take them out of data.drop and describe the map:",
            "# survey: {cmb_map: {beam_fwhm_arcmin: 7, l_min: 8, l_max: 2048}}",
        ]
    return lines


def _cuts(data: DataFile) -> list[str]:
    lines = ["cuts:  # CHECK: these suit errors like DES Y3's; smaller errors need tighter cuts"]
    if data.mask is not None:
        lines.append("  # The data set's own mask applies as well.")
    lines.append("  scales:")
    for probe in data.survey.rows.probes:
        unit, low, high, reason = _CUTS[probe]
        limit = f"min: {low}" if low else f"max: {high}"
        lines.append(f"    - {{probe: {probe}, unit: {unit}, {limit}}}  # {reason}")
    return lines


def _covariance(data: DataFile, kept: Rows) -> list[str]:
    if data.covariance is not None:
        point_mass = ["covariance:", "  point_mass: survey  # added to the file's own matrix"]
        return point_mass if "gamma_t" in kept.probes else []
    if data.conditions is not None:
        return ["# The covariance is computed from the noise and footprints that the file records."]
    kinds, survey = {tracer.kind for tracer in kept.tracers}, data.survey
    lines = [
        "# CHECK: the file has no covariance, so this config cannot run yet. Name a matrix with",
        "# `covariance: {file: PATH}`, or put your survey's numbers here and one is computed.",
        "# covariance:",
    ]
    if kinds != {"cmb"}:
        lines.append("#   footprint: {area_deg2: 4000}")
    if "source" in kinds:
        lines.append(f"#   shape_noise_per_component: {[0.26] * len(survey.sources)}")
        lines.append(f"#   source_density_per_arcmin2: {[1.5] * len(survey.sources)}")
    if "lens" in kinds:
        lines.append(f"#   lens_density_per_arcmin2: {[0.1] * len(survey.lenses)}")
    if CMB in kept.tracers:
        lines.append("#   cmb: {f_sky: 0.67, noise: {white_level: 2e-7, knee: 400}}")
    return lines


def _baryons(kept: Rows) -> list[str]:
    if not any(tracer.kind == "source" for tracer in kept.tracers):
        return []
    return [
        "baryons:  # principal components of SP(k) feedback; the small scales of shear need them",
        "  library: spk",
        "  components: 1",
        "  prior: baryon_fraction  # from groups and clusters; or wide",
    ]


def _parameters(data: DataFile, kept: Rows) -> list[str]:
    lines = [
        f"{name}: {{fiducial: {value}, flat: {prior}}}"
        for name, (value, prior) in _COSMOLOGY.items()
    ]
    lines.append("mnu: 0.06  # eV; a bare number is fixed")
    if sources := [tracer for tracer in kept.tracers if tracer.kind == "source"]:
        lines += ["A_IA: {fiducial: 0.5, flat: [-5, 5]}", "eta_IA: {fiducial: 0, flat: [-5, 5]}"]
        lines += ["", "# CHECK: give your own [mean, sd] of the redshift shifts and shear biases."]
    for tracer in sources:
        lines.append(f"dz_source_{tracer.bin}: {{gaussian: [0, 0.015]}}  {_about(data, tracer)}")
        lines.append(f"m_{tracer.bin}: {{gaussian: [0, 0.01]}}")
    if lenses := [tracer for tracer in kept.tracers if tracer.kind == "lens"]:
        lines += [
            "",
            "# CHECK: give your own shifts, stretches and magnification (5s - 2; 0 is off).",
        ]
    for tracer in lenses:
        number, bias = tracer.bin, round(1.2 + data.survey.redshifts(tracer).mean, 1)
        prior = f"{{fiducial: {bias}, flat: [0.5, {max(4, round(2 * bias))}]}}"
        lines.append(f"bias_{number}: {prior}  {_about(data, tracer)}")
        lines.append(f"dz_lens_{number}: {{gaussian: [0, 0.007]}}")
        lines.append(f"stretch_lens_{number}: {{gaussian: [1, 0.05]}}")
        lines.append(f"magnification_{number}: 0")
    return ["parameters:", *(f"  {line}".rstrip() for line in lines)]


def _about(data: DataFile, tracer: Tracer) -> str:
    name = data.names.get(tracer, str(tracer))
    return _comment(f"{name}, mean z = {data.survey.redshifts(tracer).mean:.2f}")
