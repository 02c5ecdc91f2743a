# Builds the lab on the official base images, on both architectures, and checks that it works. Its timings mean nothing.
name: Official images

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  # Tags and packages can go away with no change here.
  schedule:
    - cron: "23 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lab:
    name: ${{ matrix.architecture }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Examine the host
        run: scripts/swiftlab doctor

      - name: Build and start the lab, and make a smoke run
        id: lab
        run: scripts/up --preset smoke --out results/builtin

      # From here on each step tells something of its own, so one failure does not hide the others.
      - name: Check both standing proxies
        if: ${{ !cancelled() && steps.lab.outcome == 'success' }}
        run: scripts/test --smoke

      - name: Install upstream ssbench, and let it drive a smoke run
        if: ${{ !cancelled() && steps.lab.outcome == 'success' }}
        run: scripts/swiftlab run read --preset smoke --driver ssbench --out results/ssbench

      - name: Install Keystone, and make a smoke run that logs in with it
        if: ${{ !cancelled() && steps.lab.outcome == 'success' }}
        run: scripts/swiftlab run keystone-cached --preset smoke --out results/keystone

      # The scripts turn to a stand-in by themselves when a pull fails, and everything above would still pass.
      - name: Require that no stand-in was used
        if: ${{ !cancelled() }}
        run: |
          stand_ins=$(docker images --format '{{.Repository}}:{{.Tag}}' swiftlab-stand-in)
          if [ -n "$stand_ins" ]; then
            echo "::error::The lab was built on stand-ins: ${stand_ins//$'\n'/, }"
            exit 1
          fi

      - name: Show the services' logs
        if: ${{ failure() }}
        run: scripts/swiftlab logs

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.architecture }}
          path: results
          if-no-files-found: ignore
