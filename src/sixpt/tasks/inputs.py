"""The fingerprints by which a run knows its inputs again."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sixpt.analysis import Analysis
from sixpt.runtime.cache import fingerprint, sha256

AS_READ = "the data as read"
_NO_EFFECT_ON_DRAWS = {"title": True, "sampler": {"r_minus_1", "ess", "max_draws"}}


def inputs_of(analysis: Analysis) -> dict[str, str]:
    """A fingerprint for each config key, in which a file stands for its contents."""
    config, observation = analysis.config, analysis.observation
    entries = config.model_dump(mode="json", exclude=_NO_EFFECT_ON_DRAWS, exclude_defaults=True)  # type: ignore[arg-type]
    inputs = {key: fingerprint(value)[:12] for key, value in _flattened(entries, "")}
    for name, entry in analysis.extensions.parameters.items():
        inputs[f"your parameter {name}"] = fingerprint(entry.model_dump())[:12]
    read = observation.survey.contents(), observation.values, observation.covariance
    return inputs | {AS_READ: fingerprint(read)[:12]}


def _flattened(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    # An empty entry is a setting too, as in `baryons: {}`. Simulation shows in the data as read.
    if isinstance(value, dict | list) and (value or key == "data.simulate"):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, str) and (path := Path(value)).is_absolute() and path.exists():
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        yield key, [sha256(file) for file in files if file.is_file()]
    else:
        yield key, value
