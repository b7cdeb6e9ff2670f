"""What to fix first: advisors propose changes to a turn, and one replay says what each would save."""
