"""A process that loads an LLVM and runs passes in it, where there is no `opt` to run.

It is started as `python -I -S worker/__main__.py SPEC.json ARGUMENT...`, and imports only the
keeper from the harness. With `serve` as the argument it loads once and forks for each request.
"""
