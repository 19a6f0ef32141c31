name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    name: ${{ matrix.platform }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux, os: ubuntu-latest }
          - { platform: linux, os: ubuntu-24.04-arm }
          - { platform: macos, os: macos-latest }
          - { platform: macos, os: macos-15-intel }
          - { platform: windows, os: windows-latest }
          - { platform: android, os: ubuntu-latest }
          - { platform: ios, os: macos-latest }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel==4.4.*"
      - run: python -m cibuildwheel --platform ${{ matrix.platform }} --output-dir dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}-${{ matrix.os }}
          path: dist

  # The C libraries, and the ARMv7 wheels: no ARMv7 build image has so old a glibc.
  cross:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        include:
          - { machine: aarch64, python: "3.11" }
          - { machine: armv7l, python: "3.11" }
          - { machine: armv7l, python: "3.13" }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make cross MACHINE=${{ matrix.machine }}
      - uses: actions/upload-artifact@v6
        with:
          name: cross-${{ matrix.machine }}-${{ matrix.python }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist
