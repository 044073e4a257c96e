"""Background, growth and matter power, from tables fitted to slow codes."""
