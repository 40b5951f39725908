# PyTorch's Linux wheels carry the CUDA libraries, so the host needs only its driver and `--gpus all`.
FROM python:3.12-slim

ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PIP_NO_CACHE_DIR=1

# Any user may run it, and PyTorch needs a name and a home for its caches. It compiles with g++.
ENV USER=distrl HOME=/tmp
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*

# A layer of its own, so that a change to distrl does not download gigabytes again. The default build needs
# driver 580 and a card newer than the V100. For others, set TORCH_INDEX to PyTorch's cu126 index, and
# TORCH to "torch<2.15", where that index ends.
ARG TORCH="torch>=2.11"
ARG TORCH_INDEX=""
RUN pip install "$TORCH" ${TORCH_INDEX:+--index-url "$TORCH_INDEX"}

COPY pyproject.toml hatch_build.py README.md /src/
COPY distrl /src/distrl
ARG COMMIT=""
RUN printf %s "$COMMIT" > /src/distrl/COMMIT && pip install /src

WORKDIR /data
ENTRYPOINT ["distrl"]
CMD ["--help"]
