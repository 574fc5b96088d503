# PyTorch's own images, on Docker or Podman. This file has been checked for form alone: the machines
# that gpumatrix is developed on reach no public registry. A tag that was never built is unavailable.
frameworks:
  pytorch: [2.5.1, 2.6.0]
cuda: [12.1, 12.4]
cudnn: [9]
arch: [sm_86]
environment:
  provider: container
  image: pytorch/pytorch:${version}-cuda${cuda}-cudnn${cudnn}-runtime
test:
  run: python3 -c "import torchvision"
gate: regressions
