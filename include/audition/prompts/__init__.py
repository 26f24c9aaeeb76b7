"""Rendering a chat with a formatter, truncating it, and comparing texts. No I/O."""
