"""The `intrinsic_alignment` key and the `projection` section."""

from typing import Literal

from sixpt.config.base import Section

Alignment = Literal["nla"]


class ProjectionSection(Section):
    pass
