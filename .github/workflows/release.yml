name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
          - { os: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep line ends as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: scripts/release "$TARGET"
        env:
          CAS_RELEASE_KEY: ${{ secrets.CAS_RELEASE_KEY }}
      - run: scripts/smoke "target/$TARGET/dist/cas"
      - run: python tests/portable/workbench.py "target/$TARGET/dist/cas$SUFFIX"
        env:
          SUFFIX: ${{ runner.os == 'Windows' && '.exe' || '' }}
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/cas-*
          if-no-files-found: error

  # Tests the sandbox of the binaries that are to be published, on the systems that they are for.
  sandbox:
    needs: archive
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
          - { os: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
      - if: runner.os == 'Windows'
        run: |
          python -m zipfile --extract dist/cas-*.zip unpacked
          python tests/portable/sandbox.py unpacked/*/bin/cas.exe -v
      - if: runner.os == 'macOS'
        run: |
          mkdir unpacked
          tar -xf dist/cas-*.tar.gz --strip-components=1 -C unpacked
          unpacked/bin/cas doctor --only sandbox
          python3 tests/portable/sandbox.py unpacked/bin/cas --control
          python3 tests/portable/sandbox.py unpacked/bin/cas -v
      - name: Show what Seatbelt denied
        if: failure() && runner.os == 'macOS'
        run: log show --last 10m --style compact --predicate 'sender == "Sandbox"'

  # Ubuntu's restriction on user namespaces stays on, so the sandbox works only with a profile.
  ubuntu:
    needs: archive
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=1
      - name: The package's profile gives cas its namespaces
        run: |
          sudo apt-get install --yes --no-install-recommends ./dist/cas-*.deb
          cas doctor --only sandbox | tee report
          grep 'namespaces, Landlock and seccomp' report
          python3 tests/portable/sandbox.py /usr/bin/cas -v
      - name: A copy has none until the command from cas doctor has been run
        run: |
          install -D /usr/bin/cas "$HOME/a copy/cas"
          "$HOME/a copy/cas" doctor --only sandbox | tee report || true
          fix=$(grep -o "'/.* doctor --apparmor-profile .* -r /etc/apparmor.d/cas-[0-9a-f]*" report)
          bash -c "$fix"
          "$HOME/a copy/cas" doctor --only sandbox | tee report
          grep 'namespaces, Landlock and seccomp' report
      - name: Purging removes the profile
        run: |
          sudo apt-get purge --yes cas
          test ! -L /etc/apparmor.d/cas
          test "$(sudo grep -c '^cas ' /sys/kernel/security/apparmor/profiles)" = 0

  docker:
    needs: archive
    strategy:
      fail-fast: false
      matrix:
        # Whether the host has Ubuntu's restriction, which changes the command.
        restricted: [0, 1]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      RESTRICTED: ${{ matrix.restricted }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: x86_64-unknown-linux-musl
          path: dist
      - run: sudo sysctl -w "kernel.apparmor_restrict_unprivileged_userns=$RESTRICTED"
      - name: The package installs beside AppArmor 3, and leaves its profile off
        run: |
          docker build --tag cas --file - dist <<'DOCKERFILE'
          FROM debian:12
          COPY cas-*.deb /cas.deb
          RUN apt-get update && apt-get install --yes --no-install-recommends apparmor /cas.deb
          RUN test ! -L /etc/apparmor.d/cas
          CMD ["cas", "doctor", "--only", "sandbox"]
          DOCKERFILE
      - name: A default container has no namespaces until it is started as cas doctor says
        run: |
          docker run cas | tee report || true
          fix=$(grep -oE "(echo 'abi|docker run) .* IMAGE" report)
          bash -c "${fix%IMAGE}cas" | tee report
          grep 'namespaces, Landlock and seccomp' report

  # The only job that can write, and it runs none of the repository's code.
  draft:
    needs: [archive, sandbox, ubuntu, docker]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum cas-* >SHA256SUMS
      - run: >-
          gh release create "$GITHUB_REF_NAME" cas-* SHA256SUMS
          --draft --verify-tag --title "cas ${GITHUB_REF_NAME#v}" --notes "See CHANGELOG.md."
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
