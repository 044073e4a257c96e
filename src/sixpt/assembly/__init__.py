"""Builds the parts of an analysis from a checked config."""
