"""Running LLVM IR in Python, with a record of how each number follows from the inputs.

`module` reads the text, `machine` runs it, and `slopes` applies the chain rule to the record.
Nothing here runs a test's code natively, and whatever is not known raises `values.Declined`.
"""
