"""How each kind of source becomes IR or a program. See `seams.Language`."""
