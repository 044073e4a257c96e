"""Tracers, angular spectra and transforms: the model vector."""
