name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The sandbox and the tests need user namespaces, which Ubuntu's AppArmor restricts.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make room for the build
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      # For the tools that Ubuntu does not package.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Ubuntu's own is a snap, which cannot reach the tests' scratch folders.
      - name: Install Chromium where the image has none
        working-directory: web
        run: |
          command -v chromium && exit
          npm ci --ignore-scripts
          npx playwright-core install --with-deps --no-shell chromium
          sudo ln -s "$(node -p 'require("playwright-core").chromium.executablePath()')" \
            /usr/local/bin/chromium
      - run: .ci/run

  desktop:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo apt-get update && sudo apt-get install --yes libwebkit2gtk-4.1-dev libayatana-appindicator3-dev
      - run: rustup toolchain install --no-self-update
      - run: cargo clippy --locked --manifest-path desktop/Cargo.toml -- -D warnings
      - run: cargo build --locked --manifest-path desktop/Cargo.toml
      - run: cargo build --locked
      - run: desktop/smoke desktop/target/debug/cas-desktop target/debug/cas

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - name: Keep line ends as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install --no-self-update
      - run: cargo build --locked
      # The end-to-end tests are the package cas's, and need Linux. The comparison with Vim and the
      # guests' tests are the same on every system.
      - name: Test the portable crates
        run: >-
          cargo test --locked --workspace
          --exclude cas --exclude cas-fuzz --exclude cas-sdk
          --exclude 'cas-plugin-*' --exclude 'cas-guest-*'
          -- --skip editor::vim::tests
      - run: scripts/smoke target/debug/cas
