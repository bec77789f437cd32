# From the repository's root: docker build --file deploy/Dockerfile [--target full] .
FROM python:3.13-slim-bookworm AS source
RUN apt-get update && apt-get install --yes --no-install-recommends libarchive13 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY crawler /source/crawler
COPY spiders /source/spiders
COPY middlewares /source/middlewares
COPY pipelines /source/pipelines
# The container runs as the workspace's owner, who has no home directory in it.
ENV HOME=/tmp
WORKDIR /workspace

# With the extras: rendering, OCR and Spark.
FROM source AS full
RUN apt-get update && apt-get install --yes --no-install-recommends \
    chromium fonts-noto-cjk openjdk-17-jre-headless procps tesseract-ocr tesseract-ocr-kor \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[browser,ocr,spark]"

# The default target.
FROM source AS base
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source
