#!/usr/bin/env bash
# Play a manifest on a Slurm allocation. From your project's folder, with gptnt_ray's environment active:
#
#     sbatch --nodes=2 --gpus-per-node=4 examples/clusters/slurm.sh batch.yaml
#
# The project and the environment must be on a disk that all nodes share. Options before the script's name are
# sbatch's, and replace those below. What follows it goes to `gptnt-ray run`. See docs/guides/cluster.md.
#
#SBATCH --job-name=gptnt
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#
# Three minutes before the time limit the games are paused, and the job is requeued. That needs these three lines.
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append

if [ -x .venv/bin/gptnt-ray ]; then PATH="$PWD/.venv/bin:$PATH"; fi
exec python -P -m gptnt_ray.cluster.slurm job --requeues "${GPTNT_REQUEUES:-10}" run "$@"
