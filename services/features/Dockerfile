# Built from the repository's root, by `make images` or Docker Compose.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

ARG PIP_INDEX_URL
# Empty for the usual build of PyTorch, which has CUDA and runs on a CPU too.
ARG TORCH_INDEX_URL
COPY pyproject.toml requirements.lock deploy/prepare_image.py /opt/build/
RUN python3 /opt/build/prepare_image.py features

COPY core proto services/features /app/
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp
RUN python -m compileall -q /app && chmod -R a+rX /app
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
CMD ["python", "-m", "invarlab_features"]
