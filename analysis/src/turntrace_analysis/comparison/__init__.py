"""Holds turns against other turns (`diff`) or against limits (`check --max`)."""
