# Runs each cell as a job of its own, on a runner that is labelled with the cell's
# architecture, such as sm_86 or cpu. Every runner needs gpumatrix on its PATH.
# It has no baseline and publishes nothing, and no pull request starts it.
name: gpumatrix by cell

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpumatrix-by-cell-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: [self-hosted, linux]
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: plan
        run: |
          matrix=$(gpumatrix plan --resolve --cover pairwise --format github)
          printf 'matrix=%s\n' "$matrix" >>"$GITHUB_OUTPUT"

  cell:
    needs: plan
    name: ${{ matrix.cell-id }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: [self-hosted, linux, "${{ matrix.arch }}"]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: recursive
      - env:
          CELL: ${{ matrix.cell-id }}
        run: exec gpumatrix run --cell "$CELL" --out "$RUNNER_TEMP/gpumatrix"
      - if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/gpumatrix/summary.md" >>"$GITHUB_STEP_SUMMARY"
