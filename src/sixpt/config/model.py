"""The `intrinsic_alignment` key and the `projection` section."""

from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from sixpt.config.base import Section
from sixpt.runtime.errors import suggest

Alignment = Literal["nla", "tatt"]

_KINDS = ("lens", "source", "cmb")
PAIR_KINDS = tuple(f"{a}-{b}" for index, a in enumerate(_KINDS) for b in _KINDS[index:])
_WITH_LENSES = PAIR_KINDS[:3]


def pair_kind(first: str, second: str) -> str:
    """The name of a pair of tracer kinds, in either order."""
    return "-".join(sorted((first, second), key=_KINDS.index))


class ProjectionSection(Section):
    """Which kinds of pair go beyond the Limber approximation, and which are in redshift space.

    Each key takes `all`, `none`, or a list from `PAIR_KINDS`. Unless it is given, `redshift_space`
    follows `non_limber`.
    """

    non_limber: list[str] = list(PAIR_KINDS)
    redshift_space: list[str] | None = None

    @field_validator("non_limber", "redshift_space", mode="before")
    @classmethod
    def _as_list(cls, value: Any, info: Any) -> Any:
        known = PAIR_KINDS if info.field_name == "non_limber" else _WITH_LENSES
        if value is None and info.field_name == "redshift_space":
            return None
        if value is None or isinstance(value, bool):
            return list(known) if value else []
        if isinstance(value, str) and value.lower() in ("all", "none"):
            return list(known) if value.lower() == "all" else []
        names = value if isinstance(value, list | tuple) else str(value).split(",")
        return [_known_pair(str(name), known) for name in names]

    @model_validator(mode="after")
    def _distortions_need_the_exact_integral(self) -> Self:
        for name in self.redshift_space or ():
            if name not in self.non_limber:
                raise ValueError(
                    f"redshift_space has {name}, but the Limber approximation drops the modes "
                    f"that redshift space distorts. Add {name} to non_limber."
                )
        return self

    @property
    def distorted(self) -> list[str]:
        """The kinds of pair that are in redshift space."""
        if self.redshift_space is None:
            return [name for name in self.non_limber if name in _WITH_LENSES]
        return self.redshift_space


def _known_pair(text: str, known: tuple[str, ...]) -> str:
    kinds = text.strip().lower().replace("_", "-").split("-")
    name = pair_kind(*kinds) if len(kinds) == 2 and set(kinds) <= set(_KINDS) else text
    if name in known:
        return name
    if name in PAIR_KINDS:
        raise ValueError(f"only lenses are distorted in redshift space, and {name} has none")
    raise ValueError(f"unknown pair '{text}'. {suggest(text, [*known, 'all', 'none'])}")
