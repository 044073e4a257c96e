"""All that a run writes once sampling is over."""

from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sixpt.analysis import Analysis
from sixpt.config.loading import dump_config
from sixpt.inference import summary
from sixpt.inference.best_fit import best_fit
from sixpt.inference.folder import REPORT
from sixpt.inference.goodness import Observed, effective_parameters, predictive_models, probe_checks
from sixpt.inference.reweighting import ExactModel
from sixpt.inference.run import SUMMARY_VERSION, Run
from sixpt.inference.sampling import Sampled
from sixpt.likelihood.posterior import SURVEY
from sixpt.report.fit import fit_exhibits
from sixpt.report.page import run_page
from sixpt.report.posterior import posterior_exhibits
from sixpt.runtime.cache import fingerprint
from sixpt.runtime.files import write_text
from sixpt.tasks.baryon_figures import posterior_exhibits as feedback_exhibits


class Results:
    """With `unblinding`, the record of that step, nothing is hidden."""

    def __init__(
        self,
        analysis: Analysis,
        sampled: Sampled,
        exact: ExactModel | None,
        unblinding: dict[str, Any] | None,
    ) -> None:
        target, chains = analysis.target, sampled.chains
        self.analysis, self._target, self._unblinding = analysis, target, unblinding
        self._sampler = summary.sampler_summary(sampled)
        self._chains, self._log_posterior = sampled.draws.values, sampled.draws.log_posterior
        analysis.external.check_chain(analysis.fiducial | self._chains)
        self.hidden = () if unblinding else [n for n in target.names if n in analysis.hidden]
        highest = np.unravel_index(self._log_posterior.argmax(), self._log_posterior.shape)
        self.best = best_fit(target, [chains.mode, chains.positions[highest]])
        if exact:
            self.best = exact.corrected(self.best)
        self.observed = Observed(
            analysis.rows, analysis.data, analysis.covariance, analysis.point_mass
        )
        self._models = predictive_models(target, chains.positions)

    @cached_property
    def run(self) -> Run:
        bounds = {n: b for n, b in self.analysis.prior.bounds.items() if np.isfinite(b).any()}
        run = Run(self._chains, self._log_posterior, self._target.derived, bounds, self._summary())
        return run.hiding(self.hidden) if self.hidden else run

    def write(self, folder: Path, with_report: bool) -> None:
        if with_report:
            write_text(folder / REPORT, self._report())
        self.run.save(folder)

    def _report(self) -> str:
        analysis, run = self.analysis, self.run
        templates, precision = analysis.point_mass, analysis.posterior.likelihood.precision
        shift = templates @ (
            templates.T @ (np.asarray(precision) @ (analysis.data - self.best.model))
        )
        exhibits = [
            *posterior_exhibits(run),
            *fit_exhibits(self.observed, self.best.model + shift, self._models + shift),
            *([] if self.hidden else feedback_exhibits(analysis, run.samples)),
        ]
        config = None if self.hidden else dump_config(analysis.config)
        return run_page(run.summary, exhibits, config)

    def _summary(self) -> dict[str, Any]:
        analysis, sampled = self.analysis, self._target.sampled
        draws = np.column_stack([self._chains[name].ravel() for name in sampled])
        constrained = effective_parameters(analysis.prior.draws(4096), draws)
        truth = analysis.truth if analysis.rows and not self.hidden else None
        return {
            "version": SUMMARY_VERSION,
            "sixpt": version("sixpt"),
            "title": analysis.config.title,
            "blind": bool(self.hidden),
            **self._sampler,
            **summary.fit_summary(self.best, analysis.n_data, constrained),
            "parameters": summary.parameter_summaries(self._chains, self.best, self.hidden),
            "sampled": list(sampled),
            "probes": probe_checks(self.observed, self.best.model, self._models),
            "truth": truth and truth | {k: float(v) for k, v in analysis.derived(truth).items()},
            "notes": analysis.notes,
            "data_sets": self._data_sets(),
            "unblinding": self._unblinding,
        }

    def _data_sets(self) -> dict[str, list[str]]:
        """Two runs share data if they have a fingerprint in common, whatever their cuts."""
        analysis, observation = self.analysis, self.analysis.observation
        rows, values = observation.whole.rows, observation.values
        if values is None:
            rows, values = analysis.rows, analysis.data
        probes = [fingerprint(np.sort(values[rows.probe == p]))[:12] for p in analysis.rows.probes]
        own = {term.name: [term.name] for term in analysis.extensions.terms}
        return ({SURVEY: probes} if probes else {}) | analysis.external.data_sets | own
