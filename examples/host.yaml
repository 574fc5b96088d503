# Tests the frameworks that the Python on PATH already has, on the CPU and on each GPU here.
# It downloads nothing. A framework that is not installed is unavailable.
frameworks:
  pytorch: latest
  tensorflow: latest
  jax: latest
  cupy: latest
  onnxruntime: latest
arch: [auto, cpu]
environment:
  provider: host
gate: regressions
