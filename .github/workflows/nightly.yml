# Gates each Rust nightly's Enzyme on this repository's tests. docs/gate.md explains it.
# To use it elsewhere, copy it and set the values under `env`.
# The first run has no baseline, and fails: start one by hand with `accept` ticked.
name: nightly

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:
    inputs:
      commit:
        description: A try build's commit, all 40 digits. Empty for the latest nightly.
        type: string
      systems:
        description: A try build has artifacts only for the jobs that were asked for.
        type: choice
        options: [both, linux, macos]
        default: both
      accept:
        description: Make this nightly the baseline, whatever it broke.
        type: boolean
        default: false

env:
  # What pip installs: this checkout, or git+https://HOST/OWNER/autodiff-harness@COMMIT
  HARNESS_SOURCE: .
  TESTS: suites
  SHARDS: 2
  # How long to look for new bugs (docs/fuzz.md)
  FUZZ_BUDGET: --seconds=300

permissions:
  contents: read

# Two runs at once could each replace the baseline.
concurrency:
  group: nightly-${{ inputs.commit }}

defaults:
  run:
    shell: bash

jobs:
  # Every shard must get the same nightly, even if a newer one appears meanwhile.
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      toolchain: ${{ steps.plan.outputs.toolchain }}
      systems: ${{ steps.plan.outputs.systems }}
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install "$HARNESS_SOURCE"
      - name: Choose the toolchain
        id: plan
        env:
          COMMIT: ${{ inputs.commit }}
          SYSTEMS: ${{ inputs.systems }}
          ACCEPT: ${{ inputs.accept }}
        run: |
          if [ -z "$COMMIT" ]; then
            toolchain=$(harness toolchain install nightly)
          elif [[ ! "$COMMIT" =~ ^[0-9a-f]{40}$ ]]; then
            echo "::error::commit takes 40 lower-case hexadecimal digits"
            exit 2
          elif [ "$ACCEPT" = true ]; then
            echo "::error::a try build cannot become the baseline"
            exit 2
          else
            toolchain="ci-$COMMIT"
          fi
          case "$SYSTEMS" in
            linux) systems='["ubuntu-24.04"]' ;;
            macos) systems='["macos-15"]' ;;
            *) systems='["ubuntu-24.04", "macos-15"]' ;;
          esac
          {
            echo "toolchain=$toolchain"
            echo "systems=$systems"
            echo "shards=[$(seq -s, "$SHARDS")]"
          } >> "$GITHUB_OUTPUT"

  shard:
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        system: ${{ fromJSON(needs.plan.outputs.systems) }}
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install "$HARNESS_SOURCE"
      # A crash's signature may come from its backtrace. macOS has lldb.
      - name: Install a debugger
        if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq gdb
      - name: Examine the toolchain, and run the shard
        id: shard
        env:
          TOOLCHAIN: ${{ needs.plan.outputs.toolchain }}
          SHARD: ${{ matrix.shard }}
        run: >
          harness gate "$TESTS" --toolchain "$TOOLCHAIN" --retries 1
          --shard "$SHARD/$SHARDS" --json "shards/$SHARD.json"
      - uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.system }}-${{ matrix.shard }}
          path: shards/
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  gate:
    needs: [plan, shard]
    # One system is judged even if the other's shards failed. A missing shard fails the gate.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    strategy:
      fail-fast: false
      matrix:
        system: ${{ fromJSON(needs.plan.outputs.systems) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install "$HARNESS_SOURCE"
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-${{ matrix.system }}-*
          merge-multiple: true
          path: shards
      - uses: actions/cache/restore@v5
        with:
          path: baseline.json
          key: baseline-${{ matrix.system }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: baseline-${{ matrix.system }}-
      - name: Merge the shards, and judge them
        id: judge
        env:
          ACCEPT: ${{ inputs.accept }}
        run: |
          flags=(--json reports/results.json --junit reports/junit.xml --html reports/report.html)
          if [ "$ACCEPT" = true ]; then
            flags+=(--update-baseline)
          fi
          harness gate --results shards/*.json --baseline baseline.json "${flags[@]}"
      # Only a nightly that passed or was accepted gets here, so a regression stays red.
      - name: Move the baseline forward
        id: advance
        if: ${{ !inputs.commit }}
        run: harness gate --results reports/results.json --baseline baseline.json --update-baseline --no-github
      - uses: actions/cache/save@v5
        if: ${{ !inputs.commit }}
        with:
          path: baseline.json
          key: baseline-${{ matrix.system }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: reports-${{ matrix.system }}
          path: reports/
          overwrite: true

  # A new bug is seldom this nightly's doing, so it is a warning, and the gate does not wait for it.
  fuzz:
    needs: plan
    if: ${{ contains(needs.plan.outputs.systems, 'ubuntu') }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install "$HARNESS_SOURCE"
      - name: Install a debugger
        run: sudo apt-get update -qq && sudo apt-get install -y -qq gdb
      # What earlier nights attached is not new.
      - uses: actions/cache/restore@v5
        with:
          path: fuzz-known
          key: fuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-
      - name: Look for new bugs
        id: fuzz
        env:
          TOOLCHAIN: ${{ needs.plan.outputs.toolchain }}
          SEED: ${{ github.run_number }}
        run: |
          mkdir -p fuzz-known
          status=0
          harness fuzz --toolchain "$TOOLCHAIN" --seed "$SEED" "$FUZZ_BUDGET" \
            --known "$TESTS" fuzz-known -o fuzz-new --json fuzz-new/summary.json || status=$?
          if [ "$status" != 1 ]; then
            exit "$status"
          fi
          cp fuzz-new/codegen/*.rs fuzz-known/
          echo "::warning::the fuzzer found new bugs: see the artifact fuzz-new"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: fuzz-new
          path: fuzz-new/
          overwrite: true
      - uses: actions/cache/save@v5
        if: ${{ !inputs.commit }}
        with:
          path: fuzz-known
          key: fuzz-${{ github.run_id }}-${{ github.run_attempt }}
