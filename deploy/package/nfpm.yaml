# Read by ./build, in the folder that it has staged.
name: gpumatrix
version: ${VERSION}
arch: ${ARCH}
maintainer: ${MAINTAINER}
section: devel
homepage: https://github.com/gpumatrix/gpumatrix
license: Apache-2.0
description: |-
  find out which framework, CUDA, cuDNN and GPU work together
  gpumatrix expands a matrix into cells, installs each from real packages, and
  tests it on the GPU, on one machine or on a fleet.
depends: [ca-certificates]
recommends: [git, python3]
rpm:
  buildhost: gpumatrix

# It owns no file of settings and no state, so neither an upgrade nor a removal touches them.
contents:
  - {src: gpumatrix, dst: /usr/bin/gpumatrix}
  - {dst: /etc/gpumatrix, type: dir}
  - {src: deploy/systemd/*.service, dst: /usr/lib/systemd/system/}
  - {src: deploy/systemd/gpumatrix.sysusers, dst: /usr/lib/sysusers.d/gpumatrix.conf}

  # Not among the docs, which minimal systems leave out.
  - {dst: /usr/share/gpumatrix, type: dir}
  - {src: examples, dst: /usr/share/gpumatrix/examples, type: tree}
  - {src: docs, dst: /usr/share/gpumatrix/docs, type: tree}
  - {src: README.md, dst: /usr/share/gpumatrix/README.md}
  - {src: LICENSE, dst: /usr/share/gpumatrix/LICENSE}
  - {src: THIRD-PARTY-LICENSES, dst: /usr/share/gpumatrix/THIRD-PARTY-LICENSES}
  - {src: copyright, dst: /usr/share/doc/gpumatrix/copyright, packager: deb}
  - {dst: /usr/share/licenses/gpumatrix, type: dir, packager: rpm}
  - {src: LICENSE, dst: /usr/share/licenses/gpumatrix/LICENSE, type: license, packager: rpm}

  - {src: completion.bash, dst: /usr/share/bash-completion/completions/gpumatrix}
  - {src: completion.fish, dst: /usr/share/fish/vendor_completions.d/gpumatrix.fish}
  - {src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_gpumatrix, packager: deb}
  - {src: completion.zsh, dst: /usr/share/zsh/site-functions/_gpumatrix, packager: rpm}

scripts:
  postinstall: after-change.sh
  preremove: before-removal.sh
  postremove: after-change.sh
