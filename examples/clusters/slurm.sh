#!/usr/bin/env bash
# NOT TESTED on Slurm.
#
# From the checkout's root, on a disk that all nodes share, after `scripts/setup --cluster`:
#     sbatch examples/clusters/slurm.sh batch.yaml
# If the time runs out, submit it again: finished games are kept.
#
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
set -euo pipefail

export PATH="$PWD/.venv/bin:$PATH" RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
RAY_AUTH_TOKEN="$(python -c 'import secrets; print(secrets.token_hex(32))')"
export RAY_AUTH_TOKEN
address="$(hostname):6379"

ray start --head --port=6379 --include-dashboard=false
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  others=$((SLURM_JOB_NUM_NODES - 1))
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" ray start --address="$address" --block &
fi

# A run plans for the GPUs that are there when it starts.
timeout 600 python - <<PYTHON
import time, ray
ray.init(address="$address")
while sum(node["Alive"] for node in ray.nodes()) < $SLURM_JOB_NUM_NODES:
    time.sleep(2)
PYTHON

# With exec, Slurm's warning reaches the run, which writes its tables. Slurm then ends Ray.
exec gptnt-ray run "$@" --address "$address"
