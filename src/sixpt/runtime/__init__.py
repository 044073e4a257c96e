"""Errors, the cache, atomic files and parallel execution."""
