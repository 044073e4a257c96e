"""What users do with an analysis, beyond sampling it. The commands are thin layers over these."""
