"""From the `baryons` section to its library and observed baryon fraction; its consistency."""

from sixpt.baryons import library, pc_file
from sixpt.baryons.fractions import BaryonFraction, Census, GasPowerLaw, MassRelation
from sixpt.config.baryons import BaryonsSection, LibrarySection, ScalingSection
from sixpt.config.schema import Config
from sixpt.formats.registry import locate
from sixpt.runtime.errors import ConfigError


def has_pc_file(section: BaryonsSection) -> bool:
    """Whether the PCs come from one of sixpt's own files, and not from text or a library."""
    return section.pcs is not None and section.pcs.lower().endswith(pc_file.SUFFIX)


def build_library(section: BaryonsSection) -> library.Library:
    entry = section.library or LibrarySection(name="spk")
    if entry.name == "spk":
        return library.spk_library(**entry.model_dump(include={"size", "seed"}, exclude_none=True))
    if entry.name == "hydro":
        scenarios = library.public_library()
    else:
        scenarios = library.table_library([locate(file) for file in entry.files])
    if entry.baryon_fractions is None:
        return scenarios
    path = locate(entry.baryon_fractions)
    return scenarios.with_fractions(library.read_fractions(path), path)


def observed_fraction(section: ScalingSection | None) -> BaryonFraction:
    entries = (section or ScalingSection.model_validate({})).model_dump()
    gas, power_law = entries.pop("gas"), entries.pop("gas_fraction")
    entries["gas"] = GasPowerLaw(**power_law) if power_law else MassRelation(**gas)
    entries |= {key: MassRelation(**entries[key]) for key in ("stars", "bcg")}
    return Census(**entries).monte_carlo()


def check_section(section: BaryonsSection, config: Config) -> None:
    """Refuse settings that contradict each other, or that another would silence."""
    relation, count, own_file = section.relation, section.sampled_components, has_pc_file(section)
    simulate = config.data.simulate
    amplitudes = [name for name in config.parameters if _is_amplitude(name)]
    faults = {
        "prior: has no effect when parameters.Q1 is given or baryons.components is 0. Remove one "
        "of them.": section.prior and ("Q1" in amplitudes or not count),
        "relation: q_b and q_p belong to the published PCs that they were fitted for, and these "
        "PCs have another scale. Set baryons.relation to null, and it is fitted.": (
            relation.q_b and (own_file or section.pcs is None)
        ),
        "scaling_relations: has no effect while baryons.relation gives log_y_mean and log_y_sd. "
        "Set baryons.relation.log_y_mean to null.": (
            section.scaling_relations and None not in (relation.log_y_mean, relation.log_y_sd)
        ),
        f"pcs: {section.pcs} already fixes the library, hold_out and probes. Remove those keys, "
        "or remove pcs.": own_file and (section.library or section.hold_out or section.probes),
        "probes: chooses the rows of PCs that sixpt builds. Remove it, or remove baryons.pcs.": (
            section.pcs and section.probes
        ),
        "tighter_cuts: goes with a file from `sixpt baryons pca` in baryons.pcs. Remove it.": (
            section.tighter_cuts and not own_file
        ),
        "model_scenario: with sampled PCs as well, feedback would count twice. Set "
        "baryons.components to 0.": section.model_scenario and count,
        "data_scenario: applies only to simulated data. Set data.simulate, or use "
        "baryons.model_scenario.": section.data_scenario and simulate is None,
        "data_scenario: sets the feedback of the data, so data.simulate.at cannot give a Q too. "
        "Remove one of them.": (
            section.data_scenario and simulate and any(map(_is_amplitude, simulate.at))
        ),
    }
    for message, applies in faults.items():
        if applies:
            raise ConfigError(f"baryons.{message}")


def _is_amplitude(name: str) -> bool:
    return name.startswith("Q") and name[1:].isdigit()
