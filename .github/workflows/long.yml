# The tests that take too long for every push: exhaustive faults, and long random runs.
name: Long tests

on:
  schedule:
    - cron: "23 2 * * 1" # off the hour, when GitHub drops the most runs
  workflow_dispatch:
    inputs:
      seed:
        description: For the random runs. To repeat a scheduled run, give its number.
        type: number
        default: 0

permissions: {}

concurrency:
  group: long-${{ github.ref }}
  cancel-in-progress: false

jobs:
  long:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    # The longest part is about 120 tests of a minute or so each, on two cores or more.
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        # The last part is whatever the others leave, so a new test needs no entry.
        include:
          - {name: killed runs, tests: test_crashes}
          - {name: random events, tests: _machine.py}
          - {name: the rest, tests: not test_crashes and not _machine.py}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade tests run the released commit
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11" # the oldest that is supported
      - name: Run the long tests
        env:
          TESTS: ${{ matrix.tests }}
          SEED: ${{ github.event_name == 'schedule' && github.run_number || inputs.seed }}
        run: make test-long ARGS="-k '$TESTS' --durations=20"
