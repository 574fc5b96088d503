#!/bin/bash
# A worker for as long as there are cells to test:
#   sbatch worker.sbatch CREDENTIALS [OPTIONS OF gpumatrix worker]
#SBATCH --job-name=gpumatrix
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --gres=gpu:1
#SBATCH --time=4:00:00
# Half an hour before the limit, this drains the worker. B: keeps the signal from its tasks.
#SBATCH --signal=B:TERM@1800
set -euo pipefail

credentials=${1:?give the credentials file of a worker}
shift

# On the node's own disk, where the next job finds it. Another user may have made a folder of this name.
cache=${GPUMATRIX_CACHE:-/var/tmp/gpumatrix-$UID}
(umask 077 && mkdir -p "$cache")
if [[ -L $cache || ! -O $cache ]]; then
  echo "$cache is a link, or not yours; name another folder in GPUMATRIX_CACHE" >&2
  exit 2
fi

# A job with no GPU may have no such variable, and the worker would then take all of the node's.
export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES-}

exec gpumatrix worker --credentials "$credentials" --cache "$cache" --slots "${SLURM_CPUS_PER_TASK:-1}" --idle-timeout 10m "$@"
