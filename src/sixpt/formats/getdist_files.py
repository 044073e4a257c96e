"""Other codes' chains in GetDist's text format, as CosmoMC, Cobaya and PolyChord write it.

GetDist's own loader is not used, because it reads and writes pickles.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from getdist.paramnames import ParamNames

from sixpt.formats.text import read_table
from sixpt.runtime.errors import DataError
from sixpt.runtime.files import read_text

_NAMES_ENDINGS = (".paramnames", ".updated.yaml")
_ANY_ENDING = re.compile(r"(\.paramnames|\.ranges|\.updated\.yaml|\.txt)$")
_CHAIN_NUMBER = re.compile(r"[_.]\d+$")
_HEADER = re.compile(r"weights? \S*(post|like)", re.IGNORECASE)


class StoredChain(NamedTuple):
    columns: dict[str, np.ndarray]
    weights: np.ndarray
    minus_log_posterior: np.ndarray
    derived: set[str]


def chain_root(path: Path) -> Path:
    """ROOT, given that, any one of its files, or a folder that holds no other chain."""
    if path.is_dir():
        roots = sorted({chain_root(file) for e in _NAMES_ENDINGS for file in path.glob(f"*{e}")})
        if len(roots) != 1:
            raise DataError(
                f"{path}: holds no finished sixpt run, and {len(roots)} GetDist chains. "
                f"Name one chain's root, like {roots[0] if roots else path / 'chain'}."
            )
        return roots[0]
    root = path.with_name(_ANY_ENDING.sub("", path.name))
    if path.suffix == ".txt" and not _names_file(root):
        return root.with_name(_CHAIN_NUMBER.sub("", root.name))
    return root


def read_chain(root: Path, burn_in: float = 0.0) -> StoredChain:
    """ROOT.txt, ROOT_N.txt or ROOT.N.txt, end to end, less the first `burn_in` of each's rows."""
    files = _chain_files(root)
    tables = [read_table(file, finite=False) for file in files]
    names, derived = _names(root, tables[0].header)
    for file, table in zip(files, tables, strict=True):
        if table.values.shape[1] != len(names) + 2:
            raise DataError(
                f"{file}: has {table.values.shape[1]} columns, but needs the weight, minus the log "
                f"posterior and the {len(names)} named parameters. Check the names."
            )
    rows = np.vstack([table.values[int(burn_in * len(table.values)) :] for table in tables])
    return StoredChain(dict(zip(names, rows.T[2:], strict=True)), rows[:, 0], rows[:, 1], derived)


def _chain_files(root: Path) -> list[Path]:
    pattern = re.compile(re.escape(root.name) + r"([_.]\d+)?\.txt")
    files = sorted(file for file in root.parent.glob("*.txt") if pattern.fullmatch(file.name))
    if not files:
        raise DataError(
            f"{root}: is neither a sixpt run's folder nor the root of a GetDist chain "
            f"({root.name}.txt, {root.name}_1.txt or {root.name}.1.txt). Check the path."
        )
    # ROOT_2.txt with a ROOT_2.paramnames is another chain.
    return [f for f in files if f.stem == root.name or not _names_file(f.with_suffix(""))] or files


def _names_file(root: Path) -> Path | None:
    files = (root.with_name(root.name + ending) for ending in _NAMES_ENDINGS)
    return next((file for file in files if file.is_file()), None)


def _names(root: Path, header: list[str]) -> tuple[list[str], set[str]]:
    """A .paramnames file marks derived parameters with a star. Cobaya has a header instead."""
    source = _names_file(root)
    if source and source.suffix == ".paramnames":
        lines = [line.split() for line in read_text(source).splitlines()]
        marked = [words[0] for words in lines if words and not words[0].startswith("#")]
    elif _HEADER.match(" ".join(header)):
        derived = _cobaya_derived(source) if source else []
        derived += [name for name in header if name.startswith(("minuslogprior", "chi2"))]
        marked = [name + "*" * (name in derived) for name in header[2:]]
    else:
        raise DataError(
            f"{root}.paramnames: is missing, and the chain has no header that starts with "
            "'weight minuslogpost'. List the names of columns 3 onwards in it, one to a line."
        )
    names = [name.rstrip("*") for name in marked]
    for name in names:
        if names.count(name) > 1:
            raise DataError(f"{source or root}: names {name} twice. Rename one of them.")
    return names, {name.rstrip("*") for name in marked if name.endswith("*")}


def _cobaya_derived(path: Path) -> list[str]:
    try:
        return ParamNames(str(path)).getDerivedNames()
    except Exception:  # GetDist and its YAML parser raise many kinds
        raise DataError(f"{path}: not Cobaya's record of a run. Restore it, or move it.") from None
