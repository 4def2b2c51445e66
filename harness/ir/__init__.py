"""Reading and normalising LLVM IR."""
