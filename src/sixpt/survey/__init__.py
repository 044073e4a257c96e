"""What was observed: samples, labelled rows, windows, cuts and the footprint."""
