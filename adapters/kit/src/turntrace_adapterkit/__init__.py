"""What the turntrace adapters have in common."""
