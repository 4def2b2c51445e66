"""The values that the layers pass to each other, and the tables that describe them."""
