"""Telling a scenario's name from the path of its table. The config needs it, without JAX."""

TABLE_SUFFIXES = (".dat", ".txt", ".csv", ".tsv")


def is_table(reference: str) -> bool:
    return "/" in reference or reference.lower().endswith(TABLE_SUFFIXES)
