# Checks this package's derivatives on each Rust nightly, and on the Enzyme that comes with it.
name: derivatives

on:
  schedule:
    - cron: "41 5 * * *"
  workflow_dispatch:

env:
  # What pip installs the harness from, such as git+https://HOST/OWNER/autodiff-harness@COMMIT
  HARNESS_SOURCE: %SOURCE%
  MANIFEST: %MANIFEST%

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: ~/.cargo/registry/cache
          key: crates-${{ hashFiles('**/Cargo.toml', '**/Cargo.lock') }}
      - name: Install the harness
        run: python -m pip install "${HARNESS_SOURCE:?set it in this file, or as a repository variable}"
      - name: Check every derivative
        id: check
        run: >
          harness run "$MANIFEST" --toolchain nightly --deny-skips
          --json reports/results.json --html reports/report.html
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: derivatives
          path: reports/
          overwrite: true
