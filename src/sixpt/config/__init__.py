"""The YAML config: its schema, and how files, presets and overrides combine."""
