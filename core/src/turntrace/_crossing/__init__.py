"""Keeping the parent across threads, queues, processes and pauses."""
