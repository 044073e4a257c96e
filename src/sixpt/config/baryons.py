"""The `baryons` section."""

from typing import Literal

from pydantic import Field

from sixpt.config.base import File, Number, Positive, Section


class Relation(Section):
    """Eq. 7's coefficients, and the observed log10 Y_b with its error."""

    q_b: Positive
    q_p: Positive
    log_y_mean: Number
    log_y_sd: Positive


class BaryonsSection(Section):
    pcs: File
    components: int = Field(1, ge=0)
    prior: Literal["baryon_fraction", "wide"] | None = None
    relation: Relation | None = None
