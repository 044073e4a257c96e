"""Interpolation and special functions, free of physics."""
