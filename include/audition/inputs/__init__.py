"""What people write and save: text, JSON and YAML documents, and tables."""
