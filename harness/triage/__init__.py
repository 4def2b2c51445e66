"""What a failure is, which bug it is, and the least that reproduces it."""
