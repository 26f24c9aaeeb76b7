"""What several stages use: their task, their place in the record, waits, jobs and builds."""
