"""Baryonic feedback."""
