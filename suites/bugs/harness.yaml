# Pinned compiler bugs. They lie apart so that suites/codegen stays quick.
mode: codegen
checks: [execute, lint-ir]
