# PyTorch's Linux wheels carry the CUDA libraries, so the host needs only its driver and `--gpus all`.
FROM python:3.12-slim

ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PIP_NO_CACHE_DIR=1

# A layer of its own, so that a change to distrl does not download gigabytes again.
ARG TORCH="torch>=2.6"
RUN pip install "$TORCH"

COPY pyproject.toml hatch_build.py README.md /src/
COPY distrl /src/distrl
RUN pip install /src

WORKDIR /data
ENTRYPOINT ["distrl"]
CMD ["--help"]
