"""Log records as spans, for back ends that take only traces."""
