"""Processes, atomic files, and HTTP to our own servers."""
