# The suites are written for this toolchain, whatever rustc is on PATH.
default-toolchain: bundled

toolchains:
  nightly-with-bundled-enzyme: {rustc: +nightly, enzyme: bundled}
