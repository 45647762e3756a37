# NOT RUN: no image has been built from this file. It passes linters, and its steps for `runner` work outside Docker.
#
#     docker build --target runner -t gptnt-ray .        # for hosted models, and for a cluster's head
#     docker build --target gpu -t gptnt-ray-gpu .       # with vLLM too, for `serving`
#
# Build both from the same checkout: a node with other source gets no work. See docs/guides/cluster.md.
FROM python:3.11-slim AS runner

# KubeRay's health probes call wget.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

COPY lockfiles/requirements-cluster.txt /opt/requirements.txt
RUN pip install --no-cache-dir -r /opt/requirements.txt
COPY . /opt/gptnt_ray
RUN pip install --no-cache-dir --no-deps /opt/gptnt_ray

RUN useradd --create-home --uid 1000 gptnt && install -d -o gptnt -g gptnt /home/gptnt/project
USER 1000
ENV RAY_USAGE_STATS_ENABLED=0
WORKDIR /home/gptnt/project
CMD ["gptnt-ray", "--help"]


FROM runner AS gpu

# vLLM compiles some kernels when it starts, and has an environment of its own.
USER 0
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/* \
    && ln -s /home/gptnt/vllm/bin/vllm /usr/local/bin/vllm
USER 1000
RUN python -m venv /home/gptnt/vllm && /home/gptnt/vllm/bin/pip install --no-cache-dir 'vllm==0.35.*' \
    && vllm download-kernels
# Some clouds mount the driver there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
