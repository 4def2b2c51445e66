"""The function's own IR, interpreted: exact slopes, and whose fault a wrong one is."""
