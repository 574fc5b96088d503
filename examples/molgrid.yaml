# A library that is built on CUDA, tested by a command of its own. About 1.3 GB of downloads.
# With no framework, that command is the only proof, so it asks for the GPU itself. It has run on the CPU alone.
cuda: [11.8]
arch: [cpu, sm_86, sm_120]
environment:
  packages: [molgrid=0.5.2]
test:
  run: |
    python - <<'PYTHON'
    import os

    import molgrid
    import numpy

    on_gpu = os.environ["GPUMATRIX_ARCH"] != "cpu"
    molgrid.set_gpu_enabled(on_gpu)
    maker = molgrid.GridMaker(resolution=0.5, dimension=4)
    one = numpy.ones(1, "float32")
    atom = molgrid.CoordinateSet(molgrid.Grid2f(numpy.zeros((1, 3), "float32")), molgrid.Grid1f(one * 0), molgrid.Grid1f(one), 1)
    grid = molgrid.MGrid4f(*maker.grid_dimensions(1))
    maker.forward((0, 0, 0), atom, grid.gpu() if on_gpu else grid.cpu())
    density = grid.tonumpy()
    assert density.max() == density[0, 4, 4, 4] == 1, density.max()
    PYTHON
gate: regressions
