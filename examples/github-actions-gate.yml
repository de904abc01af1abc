# For the repository of a container runtime: fails a pull request that makes it slower.
# Both builds are measured in one run, in interleaved rounds, so a noisy runner affects both equally.
#
# Copy this to .github/workflows/. Set the repository variable RTPROBE_REPOSITORY to the
# OWNER/NAME that has rtprobe, and adapt the step that builds (here, for runc).
name: speed

on: pull_request

permissions:
  contents: read

jobs:
  lifecycle:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.RTPROBE_REPOSITORY }}
          path: rtprobe

      - name: Install rtprobe
        working-directory: rtprobe
        run: |
          sudo scripts/install-packages build
          sudo apt-get install -y gnuplot-nox
          meson setup build
          sudo meson install -C build

      - name: Build both versions of the runtime
        run: |
          make -C old runc
          make -C new runc

      # Exit 1 is a regression. Exit 3 means that the gate could not tell within its budget, and
      # fails the job too; the summary then says what size this runner could have detected.
      - name: Measure
        run: |
          sudo rtprobe lifecycle --runtime "old=$PWD/old/runc" --runtime "new=$PWD/new/runc" \
            --detect 3% --budget 300s --output results

      - name: Summarise
        if: ${{ !cancelled() && hashFiles('results/gate.md') != '' }}
        run: cat results/gate.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: rtprobe-results
          path: results
