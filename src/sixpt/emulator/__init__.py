"""A neural stand-in for the model vector (Xu et al. 2025, Sec. IV.2)."""
