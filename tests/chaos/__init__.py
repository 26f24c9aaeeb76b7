"""Real faults on the real embedded stack. `cases` is the table, and `scene` plays it."""
