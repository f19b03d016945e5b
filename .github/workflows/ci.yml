name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      SWARMBOARD_DATA: ${{ github.workspace }}/runs/cache/data
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Allow bubblewrap its user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Fetch the task data, which the tests never download
        run: scripts/setup && SWARMBOARD_DATA= SWARMBOARD_CACHE=runs/cache .venv/bin/bench data
      - run: bash .ci/run
