"""Points that reach the code: inside the function's domain, and down each of its branches."""
