# Every test below also runs, and has its IR linted. Each asks for `gradcheck` itself.
checks: [execute, lint-ir]
