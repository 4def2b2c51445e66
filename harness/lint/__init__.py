"""Finding the mistakes in tests that FileCheck and compiletest let through."""
