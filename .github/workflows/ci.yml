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

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    # As root in Debian, .ci/run installs Chromium and strace itself. The tests make network namespaces.
    container:
      image: python:${{ matrix.python }}-bookworm
      options: --init --privileged --shm-size=2g
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # .ci/run installs MinIO with it. Without that, the tests of object storage are skipped.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
