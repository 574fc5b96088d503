#!/bin/sh
# After an install, an upgrade or a removal. It starts nothing, and the users stay, since they own the state.
set -e
users=/usr/lib/sysusers.d/gpumatrix.conf
if [ -e "$users" ] && command -v systemd-sysusers >/dev/null; then
  systemd-sysusers gpumatrix.conf
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
