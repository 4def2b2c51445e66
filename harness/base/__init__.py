"""What any layer may use: errors, limits, text, files and processes."""
