# Train on an NVIDIA GPU: docker compose -f docker-compose.yml -f docker/gpu.yml up --build

services:
  trainer: &gpu
    build:
      args:
        PIP_EXTRA_INDEX_URL: "" # pip's default torch is the one with CUDA.
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
  retrainer: *gpu
