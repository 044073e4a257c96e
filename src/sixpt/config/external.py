"""The `external` key: data sets that are combined with the survey, or run alone."""

from typing import Literal

External = Literal["p-act", "desi-dr2-bao-bbn"]
