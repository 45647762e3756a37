"""A Ray that spans a Slurm allocation, and a job that is requeued at its time limit."""
