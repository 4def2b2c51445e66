# Heap code and dependencies, which take the whole program and so seconds each.
mode: codegen
checks: [execute, lint-ir]
