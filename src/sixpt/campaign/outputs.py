"""A campaign's folder, as its numbers and figures read it."""

from dataclasses import dataclass
from pathlib import Path

from sixpt.analysis import Analysis, load
from sixpt.campaign.members import emulator_path
from sixpt.config.campaign import Campaign
from sixpt.inference.comparison import Tensions, tension
from sixpt.inference.run import Run, load_run
from sixpt.runtime.errors import RunError
from sixpt.tasks.baryons import Samples, load_posterior


@dataclass(frozen=True)
class Outputs:
    campaign: Campaign
    folder: Path
    failures: dict[str, str]  # by member

    def analysis(self) -> Analysis:
        """That of the campaign's own config."""
        return load(self.campaign.config)

    def member(self, name: str) -> Run:
        """A failed member's folder may hold an earlier run, which must not stand in for it."""
        if name in self.failures:
            raise RunError(f"{name} failed")
        return load_run(self.folder / name)

    def run(self, name: str) -> Run:
        return self.member(f"runs/{name}")

    def labelled(self, names: list[str]) -> dict[str, Run]:
        labels = [self.label(name) for name in names]
        distinct = len(set(labels)) == len(labels)
        return dict(zip(labels if distinct else names, map(self.run, names), strict=True))

    def label(self, name: str) -> str:
        return self.campaign.runs[name].label or name

    def posterior(self, name: str) -> tuple[Analysis, Samples]:
        self.run(name)  # refuses a failed one
        return load_posterior(self.folder / "runs" / name)

    def tensions(self, names: list[str], parameters: list[str] | None) -> Tensions:
        return tension(self.labelled(names), parameters)

    def emulator(self, name: str) -> Path:
        return emulator_path(self.campaign, name, self.folder)
