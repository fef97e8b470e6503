# Publishes a cas plugin to an index on GitHub Pages, for each tag such as v1.2.0.
# Copy this file to .github/workflows/ in the plugin's repository, and set these in the repository's settings:
#
#   the secret CAS_PLUGIN_KEY   the text of the private key from `cas plugin keygen`
#   the variable CAS_URL        the address of a cas-VERSION-x86_64-unknown-linux-musl.tar.gz
#   the variable CAS_SHA256     that archive's checksum, from SHA256SUMS
#
# After the first run, have Pages serve the branch gh-pages. The index is then at
# https://OWNER.github.io/REPOSITORY/index.json.
name: Publish to the index

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

concurrency: publish-to-index

defaults:
  run:
    shell: bash

env:
  CAS_URL: ${{ vars.CAS_URL }}
  CAS_SHA256: ${{ vars.CAS_SHA256 }}

jobs:
  # The build runs the code of the plugin's dependencies, so it gets neither the key nor write access.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install cas
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output cas.tar.gz "$CAS_URL"
          echo "$CAS_SHA256  cas.tar.gz" | sha256sum --check
          tar -xf cas.tar.gz --strip-components=1
          echo "$PWD/bin" >>"$GITHUB_PATH"
      # This is for Rust. For another language, install what its tutorial lists.
      - name: Install the toolchain
        run: rustup target add wasm32-wasip2
      - name: Test and build
        run: |
          manifest() { python3 -c "import tomllib; print(tomllib.load(open('plugin.toml', 'rb'))['$1'])"; }
          name=$(basename "$(manifest name)")
          version=$(manifest version)
          if [ "v$version" != "$GITHUB_REF_NAME" ]; then
            echo "The tag is $GITHUB_REF_NAME, but plugin.toml has the version $version." >&2
            exit 1
          fi
          cas plugin test
          cas plugin build
          mkdir "$RUNNER_TEMP/package"
          cp "$name.wasm" "$RUNNER_TEMP/package/$name-$version.wasm"
      - uses: actions/upload-artifact@v6
        with:
          name: package
          path: ${{ runner.temp }}/package
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - name: Install cas
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output cas.tar.gz "$CAS_URL"
          echo "$CAS_SHA256  cas.tar.gz" | sha256sum --check
          tar -xf cas.tar.gz --strip-components=1
          echo "$PWD/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v7
        with:
          name: package
          path: ${{ runner.temp }}/package
      - name: Check out the earlier releases
        run: |
          branch=$(git ls-remote origin refs/heads/gh-pages)
          if [ -n "$branch" ]; then
            git fetch --depth=1 origin gh-pages
            git switch --create gh-pages FETCH_HEAD
          else
            git switch --orphan gh-pages
          fi
      - name: Sign the package and the index
        env:
          CAS_PLUGIN_KEY: ${{ secrets.CAS_PLUGIN_KEY }}
        run: |
          key=$RUNNER_TEMP/plugin.key
          trap 'rm -f "$key"' EXIT
          (umask 077 && printf '%s\n' "$CAS_PLUGIN_KEY" >"$key")
          package=$(basename "$RUNNER_TEMP"/package/*.wasm)
          if [ -e "$package" ]; then
            echo "$package is already published. Raise the version." >&2
            exit 1
          fi
          cp "$RUNNER_TEMP/package/$package" .
          cas plugin sign "$package" --key "$key"
          cas plugin index build . --key "$key" --out index.json
          touch .nojekyll
          git add -- "$package" index.json .nojekyll
      - name: Push
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git commit --message "Publish $GITHUB_REF_NAME"
          git push origin gh-pages
