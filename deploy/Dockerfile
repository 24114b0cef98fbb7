# Build from the top of the checkout: docker build -f deploy/Dockerfile .
FROM python:3.11.14-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY pipeline pipeline
COPY producers producers
COPY consumers consumers
RUN python -m venv /opt/driftmill \
    && /opt/driftmill/bin/pip install --no-cache-dir --constraint constraints.txt ".[registry]"

FROM python:3.11.14-slim-bookworm
COPY --from=build /opt/driftmill /opt/driftmill
RUN useradd --uid 10001 --create-home driftmill \
    && install --directory --owner driftmill /var/cache/driftmill
# The installed package is read-only, so compiled kernels are kept beside it.
ENV PATH=/opt/driftmill/bin:$PATH NUMBA_CACHE_DIR=/var/cache/driftmill PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/driftmill
EXPOSE 9464
ENTRYPOINT ["driftmill"]
CMD ["run"]
