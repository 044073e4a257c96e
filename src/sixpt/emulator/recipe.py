"""The sizes and the schedule of a training."""

from dataclasses import dataclass, replace
from numbers import Integral

from sixpt.runtime.errors import ConfigError, suggest

_LIMITS = {
    "samples": (500, 4_000_000),
    "validation": (100, 100_000),
    "width": (4, 1024),
    "blocks": (1, 8),
    "epochs": (1, 100_000),
}


@dataclass(frozen=True)
class Recipe:
    """`structured` networks are one per tracer pair, and know the model's polynomial form.

    The others are one per probe, from its parameters to its whitened rows. With `patience`, the
    rate falls tenfold when the loss on held-out points has stood still for that many epochs;
    without, it falls steadily to zero. `rotate` chooses SOAP over Adam. With `focus`,
    each network sees a point about in proportion to its error there.
    """

    samples: int = 120_000
    validation: int = 10_000
    structured: bool = True
    width: int = 32
    blocks: int = 2
    epochs: int = 80
    batch: int = 256
    rate: float = 1.2e-2
    knee: float = 0.015  # the loss is Eq. 15 of delta chi^2 / knee
    patience: int | None = None
    weight_decay: float = 0.0
    rotate: bool = True
    focus: bool = True


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        samples=1_000_000,
        structured=False,
        width=256,
        blocks=3,
        epochs=200,
        rate=1e-3,
        knee=1.0,
        patience=10,
        weight_decay=1e-3,
        rotate=False,
        focus=False,
    ),
}


def choose_recipe(name: str, **sizes: int | None) -> Recipe:
    """A named recipe, with those of its sizes changed that are not None."""
    if name not in RECIPES:
        raise ConfigError(f"recipe: there is none named '{name}'. {suggest(name, RECIPES)}")
    given: dict = {key: value for key, value in sizes.items() if value is not None}
    for key, value in given.items():
        low, high = _LIMITS[key]
        if not (isinstance(value, Integral) and low <= value <= high):  # type: ignore[operator]
            raise ConfigError(f"{key}: must be a whole number from {low} to {high}, not {value}.")
        given[key] = int(value)
    return replace(RECIPES[name], **given)
