"""The covariance of the data vector."""
