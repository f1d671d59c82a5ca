# Copy to .github/workflows/. It builds a pull request and its base, runs them in turns on one
# runner, and fails on a regression.
name: gate
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Build both
        run: |
          merge=$(git rev-parse HEAD)
          git checkout -q "$merge^1"
          cargo build --locked --release
          cp target/release/linerate "$RUNNER_TEMP/base"
          git checkout -q "$merge"
          cargo build --locked --release
      - name: Run them in turns
        run: scripts/interleave.sh "$RUNNER_TEMP/base" target/release/linerate "${TRIALS:-10}" trials latency --warmup 1s --duration 3s
      - name: Compare
        run: target/release/linerate compare trials/base trials/new --format markdown --out trials/gate.html >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: trials
