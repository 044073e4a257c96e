"""Best fits, sampling and stored runs."""
