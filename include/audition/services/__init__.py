"""Claims on services, and the room for them: the only code that starts or deletes one."""
