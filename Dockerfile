ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
ARG EXTRAS=kafka,postgres
WORKDIR /src
COPY . .
RUN python -m venv /opt/driftkeel \
    && /opt/driftkeel/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /cache driftkeel \
    && install --directory --owner driftkeel --group driftkeel /data /cache
COPY --from=build /opt/driftkeel /opt/driftkeel
# The kernels are compiled for the processor that runs them, on first use, and kept in /cache.
ENV PATH=/opt/driftkeel/bin:$PATH \
    NUMBA_CACHE_DIR=/cache/numba \
    PYTHONUNBUFFERED=1
USER 10001:10001
VOLUME ["/data", "/cache"]
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["driftkeel"]
# With the config in the root folder, its default data_dir is /data.
CMD ["serve", "/driftkeel.toml"]
