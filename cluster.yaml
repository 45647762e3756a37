# A Ray cluster on machines that you reach by SSH. Fill in the addresses and the login, and from this folder run:
#
#     ray up cluster.yaml
#
# Each machine needs Python 3.11 or newer (the same version on all), sshd and rsync. See docs/guides/cluster.md.
cluster_name: gptnt

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/id_ed25519

# `ray up` makes ~/.ray/auth_token here, and copies it to every node.
auth_mode: token

# This checkout, without its .env, .venv and results.
file_mounts:
  ~/gptnt_ray/LICENSE: LICENSE
  ~/gptnt_ray/README.md: README.md
  ~/gptnt_ray/configs: configs
  ~/gptnt_ray/gptnt_ray: gptnt_ray
  ~/gptnt_ray/gptnt_verifiers.py: gptnt_verifiers.py
  ~/gptnt_ray/lockfiles: lockfiles
  ~/gptnt_ray/missions: missions
  ~/gptnt_ray/pyproject.toml: pyproject.toml
  ~/gptnt_ray/scripts: scripts
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - ~/gptnt_ray/scripts/setup --cluster
  - grep -qs gptnt_ray/.venv ~/.bashrc || echo 'export PATH=~/gptnt_ray/.venv/bin:$PATH' >> ~/.bashrc
  # For `serving`, give vLLM an environment of its own, and name it: command: ~/vllm/bin/vllm serve
  # - python3 -m venv ~/vllm && ~/vllm/bin/pip install vllm && ~/vllm/bin/vllm download-kernels

# A job reads its keys from ~/.gptnt-ray/keys.env on the head.
head_setup_commands:
  - install -d -m 700 ~/.gptnt-ray

# `ray stop` ends every Ray of this user's on the machine. GPUs are found by themselves.
# For the real game, add --resources='{"ktane": N}' where it is installed.
head_start_ray_commands:
  - ray stop
  # With the default autoscaler `ray up` succeeds, and no worker ever starts.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
