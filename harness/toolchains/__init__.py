"""Finding, installing and examining compilers."""
