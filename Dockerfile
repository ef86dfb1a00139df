FROM python:3.14.11-slim-trixie AS base

FROM base AS build
WORKDIR /src
COPY requirements.lock ./
RUN python -m venv /opt/toolsolve \
    && /opt/toolsolve/bin/pip install --no-cache-dir --no-deps -r requirements.lock
COPY pyproject.toml README.md ./
COPY app app
COPY workers workers
COPY toolsolve toolsolve
RUN /opt/toolsolve/bin/pip install --no-cache-dir --no-deps . && /opt/toolsolve/bin/pip check

FROM base
# The embedded model's server links to OpenMP, and its wheel does not bundle it.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
# A new volume inherits its owner from the directory that it is mounted on.
RUN useradd --uid 10001 --no-create-home --home-dir /data toolsolve \
    && install -d -o toolsolve -g toolsolve -m 700 /data /secrets
COPY --from=build /opt/toolsolve /opt/toolsolve
ENV PATH=/opt/toolsolve/bin:$PATH PYTHONUNBUFFERED=1 TOOLSOLVE_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["toolsolve", "serve", "--host", "0.0.0.0"]
