"""Many analyses from one file, and one report on them."""
