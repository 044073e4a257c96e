"""Mock catalogues and a convergence map from a known cosmology, with configs that analyse them."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import healpy as hp
import numpy as np
from astropy.table import Table
from ruamel.yaml import YAML

from sixpt.analysis import Analysis
from sixpt.assembly.noise import build_noise, build_sky
from sixpt.config.loading import load_config
from sixpt.config.schema import Config
from sixpt.config.survey import CmbBands, CutsSection
from sixpt.measure.mock_sky import MockSky, fade_out, round_mask, scatter
from sixpt.runtime.errors import ConfigError
from sixpt.runtime.files import refuse_existing
from sixpt.survey.rows import CMB, Row, Tracer
from sixpt.survey.survey import ARCMIN

_NSIDES = (32, 64, 128, 256, 512, 1024, 2048)
_MOST_ROWS = 100_000_000
_MOST_LOSS = 0.02  # of a row's signal, to the multipoles that the fields lack
_LEAST_PIXELS = 2  # across a row's smallest angle
_FROM_THE_MEASUREMENT = ("survey", "data", "covariance", "cuts", "baryons", "blind", "title")


class MockSurvey:
    """The survey of a config with simulated data. Its spectra are computed once, for all seeds."""

    def __init__(
        self,
        config: str | Path,
        overrides: Mapping[str, Any] | None = None,
        *,
        nside: int = 256,
        randoms: float = 5.0,
    ) -> None:
        self._config, self._randoms = load_config(config, overrides), randoms
        _check(self._config, nside, randoms)
        self.analysis = Analysis(_every_pair(self._config))
        self._survey, section = self.analysis.survey, self._config.covariance
        self._noise = build_noise(section, self._survey)
        self._areas = build_sky(section, self._survey.rows)
        self._tracers, self._nside = self._survey.rows.tracers, nside
        self._bands = [row for row in self._survey.rows if row.is_harmonic]
        self._check_size()
        self.truth: dict[str, float] = self.analysis.truth or {}
        self._spectra = self._model_spectra()
        self._sky = MockSky(
            self._tracers, self._spectra[: 3 * nside], nside, fade_out(nside)[: len(self._spectra)]
        )
        self.smallest_angles = self._smallest_angles()

    def write(self, out: str | Path, seed: int = 0, *, overwrite: bool = False) -> list[Path]:
        """One realisation, with measure.yaml and fit.yaml. Returns the files."""
        out, rng = Path(out), np.random.default_rng(seed)
        refuse_existing(out / "measure.yaml", overwrite)
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out, prefix=".partial-") as name:
            folder, alms = Path(name), self._sky.draw(rng)
            entries = self._write_galaxies(folder, alms, rng)
            if CMB in alms:
                entries["cmb"] = self._write_cmb(folder, alms[CMB], rng)
            (folder / "measure.yaml").write_text(_yaml(entries))
            (folder / "fit.yaml").write_text(_yaml(self._fit_config(seed)))
            (folder / "truth.json").write_text(json.dumps(self.truth, indent=1))
            files = sorted(folder.iterdir())
            for file in files:
                refuse_existing(out / file.name, overwrite)
            return [file.replace(out / file.name) for file in files]

    def _check_size(self) -> None:
        assert self._areas.galaxies is not None
        section, area = self._config.covariance, 4 * np.pi * self._areas.galaxies.f_sky / ARCMIN**2
        lenses = sum(section.lens_density_per_arcmin2) * (1 + self._randoms)
        if (rows := area * (sum(section.source_density_per_arcmin2) + lenses)) > _MOST_ROWS:
            raise ConfigError(
                f"covariance: this area and these densities give {rows:.3g} rows; a mock is "
                f"limited to {_MOST_ROWS:.0e}. Lower them, as with --set "
                "covariance.footprint.area_deg2=100."
            )
        reach = max((len(self._survey.window(row)) - 1 for row in self._bands), default=0)
        if reach > 1.5 * self._nside:
            raise ConfigError(f"survey.cmb_bands: reach L = {reach}, past 1.5 nside. Raise nside.")

    def _model_spectra(self) -> np.ndarray:
        """(L from 0, tracer, tracer), with the shear calibration."""
        tracers, last = self._tracers, max(len(self._survey.window(r)) for r in self._survey.rows)
        curves = self.analysis.spectra(self.truth, np.arange(1, last))
        values = np.asarray(curves.array)[
            [[curves.row((str(a), str(b))) for b in tracers] for a in tracers]
        ]
        return np.pad(values.T, [(1, 0), (0, 0), (0, 0)])

    def _smallest_angles(self) -> dict[str, float]:
        """For each probe, the angle [arcmin] from which the mock holds all that the model does."""
        rows, smallest = self._survey.rows, dict[str, float]()
        lost = np.r_[1 - fade_out(self._nside), np.ones(len(self._spectra))]
        pixels = _LEAST_PIXELS * hp.nside2resol(self._nside, arcmin=True)
        for (probe, (a, b)), members in rows.segments.items():
            if probe == "c_kk" or (probe == "w" and a != b):
                continue
            spectrum = self._spectra[:, self._tracers.index(a), self._tracers.index(b)]
            terms = [(w := self._survey.window(row)) * spectrum[: len(w)] for row in rows[members]]
            signal = np.abs([term.sum() for term in terms])
            envelope = np.maximum.accumulate(signal[::-1])[::-1]
            loss = np.abs([term @ lost[: len(term)] for term in terms]) / envelope
            bad = [
                row.upper
                for row, own in zip(rows[members], loss, strict=True)
                if own > _MOST_LOSS or row.lower < pixels
            ]
            smallest[probe] = max([smallest.get(probe, 0), rows[members[0]].lower, *bad])
        return smallest

    def _write_galaxies(self, folder: Path, alms: dict, rng: np.random.Generator) -> dict[str, Any]:
        assert self._areas.galaxies is not None
        sky, config = self._sky, self._config
        mask = round_mask(self._nside, self._areas.galaxies.f_sky)
        hp.write_map(folder / "mask.fits", mask, coord="C", dtype=np.float32)
        area = mask * hp.nside2pixarea(self._nside) / ARCMIN**2
        tables: dict[str, list[dict]] = {}

        def add(name: str, tracer: Tracer, expected: np.ndarray) -> tuple[np.ndarray, dict]:
            pixels, ra, dec = scatter(expected, rng)
            columns = {"ra": ra, "dec": dec, "bin": np.full(len(ra), tracer.bin, np.int16)}
            tables.setdefault(name, []).append(columns)
            return pixels, columns

        for tracer, alm in alms.items():
            section, index = config.covariance, tracer.bin - 1
            if tracer.kind == "source":
                pixels, own = add(
                    "sources", tracer, area * section.source_density_per_arcmin2[index]
                )
                noise = rng.normal(0, section.shape_noise_per_component[index], (2, len(pixels)))
                own["e1"], own["e2"] = (sky.shear(alm)[:, pixels] + noise).astype(np.float32)
            elif tracer.kind == "lens":
                expected = area * section.lens_density_per_arcmin2[index]
                add("lenses", tracer, expected * sky.density(tracer, alm))
                add("randoms", tracer, expected * self._randoms)
        entries = config.survey.model_dump(include={"angles", "cross_clustering"})
        entries["footprint"] = {"mask": "mask.fits"}
        for name, parts in tables.items():
            whole = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            Table(whole, copy=False).write(folder / f"{name}.fits")
            entries[name] = {"file": f"{name}.fits", "columns": {key: key for key in whole}}
            if name != "randoms":
                redshifts = getattr(config.survey, name).model_dump(mode="json", exclude_none=True)
                entries[name] |= {"bins": list(range(1, len(parts) + 1)), "redshifts": redshifts}
        if "sources" in entries:
            entries["sources"]["flip"] = "none"
        return entries

    def _write_cmb(self, folder: Path, alm: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        survey, l_max = self._config.survey, self._sky.l_max
        assert survey.cmb_map and self._areas.cmb and self._noise.cmb is not None
        noise = np.zeros(l_max + 1)
        known = np.nan_to_num(self._noise.cmb[: l_max + 1], posinf=0)
        noise[: len(known)] = known
        alm = alm + hp.almxfl(self._sky.white_alm(rng), np.sqrt(noise))
        mask = round_mask(self._nside, self._areas.cmb.f_sky)
        hp.write_alm(folder / "kappa_alm.fits", alm)
        hp.write_map(folder / "cmb_mask.fits", mask, coord="C", dtype=np.float32)
        _save(folder / "cmb_noise.txt", np.c_[np.arange(len(known)), known])
        entries = {"alm": "kappa_alm.fits", "mask": "cmb_mask.fits", "frame": "equatorial"}
        entries |= survey.cmb_map.model_dump(exclude_none=True)
        more: dict[str, Any] = {"l_max": min(survey.cmb_map.l_max, l_max), "nside": self._nside}
        more["noise"] = {"file": "cmb_noise.txt"}
        if survey.cmb_bands:
            more["bands"] = survey.cmb_bands.model_dump(mode="json", exclude_defaults=True)
            more["bands"] |= self._write_bands(folder, alm, mask, noise)
        return entries | more

    def _write_bands(
        self, folder: Path, alm: np.ndarray, mask: np.ndarray, noise: np.ndarray
    ) -> dict[str, str]:
        """As a CMB experiment would publish them: from the masked map, less the known noise."""

        def window(row: Row) -> np.ndarray:
            weights = self._survey.window(row)
            return np.pad(weights, (0, len(noise) - len(weights)))

        windows, f_sky = np.array([window(row) for row in self._bands]), mask.mean()
        power = hp.anafast(hp.alm2map(alm, self._nside) * mask, lmax=len(noise) - 1, iter=0) / f_sky
        offsets = [self._survey.offset(row) for row in self._bands]
        total = self._spectra[: len(noise), -1, -1] + noise
        variance = 2 * total**2 / ((2 * np.arange(len(noise)) + 1) * f_sky)
        _save(folder / "c_kk.txt", windows @ (power - noise) - offsets)
        _save(folder / "c_kk_covariance.txt", windows * variance @ windows.T)
        return {"values": "c_kk.txt", "covariance": "c_kk_covariance.txt"}

    def _fit_config(self, seed: int) -> dict[str, Any]:
        config = self._config
        own = config.model_dump(
            mode="json", exclude_defaults=True, exclude=set(_FROM_THE_MEASUREMENT)
        )
        own["parameters"] = {k: v for k, v in own["parameters"].items() if k in self.truth}
        cuts = [cut.model_dump(mode="json", exclude_defaults=True) for cut in config.cuts.scales]
        for probe, angle in self.smallest_angles.items():
            cuts.append({"probe": probe, "unit": "arcmin", "min": round(angle * 0.9999, 3)})
        return {
            "title": f"Mock catalogues, seed {seed}",
            "blind": False,
            "data": {"file": "measured/data.fits"},
            "cuts": {"scales": cuts},
            "covariance": {"compute": True, "terms": ["gaussian"], "point_mass": "none"},
            **own,
        }


def _check(config: Config, nside: int, randoms: float) -> None:
    survey = config.survey
    if nside not in _NSIDES or not 1 <= randoms <= 100:
        raise ConfigError(f"A mock needs an nside from {_NSIDES}, and 1 to 100 randoms a lens.")
    if not (config.data.simulate and survey.angles and (survey.sources or survey.lenses)):
        raise ConfigError(
            "A mock needs data.simulate, and a survey section with galaxies and angles, as "
            "the preset demo has."
        )
    unusable = {
        "survey.angles_by_probe": survey.angles_by_probe,
        "survey.cmb_bands, without survey.cmb_map": survey.cmb_bands and not survey.cmb_map,
        "intrinsic_alignment: tatt": config.intrinsic_alignment == "tatt",
        "baryons.data_scenario": config.baryons and config.baryons.data_scenario,
        "data.simulate.nonlinear": config.data.simulate.nonlinear,
        "data.simulate.noise_seed": config.data.simulate.noise_seed is not None,
        "cuts.mask": config.cuts.mask,
        "data.psf": config.data.psf,
        "external": config.external,
    }
    for key in (key for key, given in unusable.items() if given):
        raise ConfigError(f"{key}: cannot be part of a mock. Remove it.")


def _every_pair(config: Config) -> Config:
    """The same survey without baryons or cuts, with rows for every pair of its tracers."""
    survey = config.survey
    bands = survey.cmb_bands or (survey.cmb_map and CmbBands(limits=[(2, 20)]))
    changes = {"cross_clustering": survey.lenses is not None, "cmb_bands": bands}
    parameters = {k: v for k, v in config.parameters.items() if not k.startswith("Q")}
    return config.model_copy(
        update={
            "survey": survey.model_copy(update=changes),
            "probes": "6x2pt",
            "cuts": CutsSection(),
            "baryons": None,
            "parameters": parameters,
        }
    )


def _save(path: Path, values: np.ndarray) -> None:
    np.savetxt(path, values, "%.10g")


def _yaml(entries: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 100
    yaml.dump(entries, text)
    return text.getvalue()
