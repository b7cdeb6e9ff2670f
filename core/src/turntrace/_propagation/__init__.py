"""Keeping the parent and the labels across threads, queues, processes and pauses."""
