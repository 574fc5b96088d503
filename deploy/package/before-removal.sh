#!/bin/sh
# dpkg says "remove", and rpm that 0 versions will be left. An upgrade leaves the services running.
set -e
if [ "$1" = remove ] || [ "$1" = 0 ]; then
  if [ -d /run/systemd/system ]; then
    # The worker goes first, so that it can report its last tasks.
    systemctl disable --now gpumatrix-worker.service || true
    systemctl disable --now gpumatrix-server.service || true
  fi
fi
