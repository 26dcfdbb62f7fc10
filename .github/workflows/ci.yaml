name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24, 26]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - name: Install promtool and Alertmanager
        run: |
          sudo apt-get update
          sudo apt-get install -y prometheus prometheus-alertmanager
          sudo systemctl stop prometheus prometheus-alertmanager
      - run: .ci/run

  git-url:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: npm install --global --install-links "git+file://$GITHUB_WORKSPACE#$GITHUB_SHA"
      - name: Run it outside the checkout
        working-directory: ${{ runner.temp }}
        run: graceguard check "$GITHUB_WORKSPACE/deploy/manifests/graceguard.yaml"

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag graceguard .
      - name: Run it with a read-only root
        run: docker run --rm --read-only --cap-drop=ALL --network=none graceguard --help
