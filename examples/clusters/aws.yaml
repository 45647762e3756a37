# NOT TESTED: this file passes Ray's schema, and has never been run on AWS. It starts only the head, which costs
# money until `ray down`. A run asks for the GPU nodes that it needs, and they end once they have been idle for 5 minutes.
#
# From the checkout's root, with boto3 installed:  ray up examples/clusters/aws.yaml
cluster_name: gptnt
max_workers: 2
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu
auth_mode: token

# Set each ImageId to an Ubuntu 24.04 image in your region, with NVIDIA's driver and python3-venv.
head_node_type: head
available_node_types:
  head:  # `ray down` deletes this disk, so give `run` an --output in object storage
    resources: {}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: ami-00000000000000000
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  gpu:  # waves are planned for max_workers of these
    min_workers: 0
    max_workers: 2
    resources: {}  # `ray up` fills in the CPUs and GPUs of the InstanceType
    node_config:
      InstanceType: g6e.12xlarge
      ImageId: ami-00000000000000000
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 500}}]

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
head_setup_commands:
  - install -d -m 700 ~/.gptnt-ray  # a job reads its keys from keys.env in there
worker_setup_commands:
  - python3 -m venv ~/vllm && ~/vllm/bin/pip install vllm && ~/vllm/bin/vllm download-kernels

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
