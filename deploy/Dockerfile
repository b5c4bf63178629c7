# From the repository's root: docker build -f deploy/Dockerfile -t tidings .

FROM python:3.11-slim AS build
ARG EXTRAS=postgres,kafka,aws,oidc,otel
WORKDIR /source
COPY pyproject.toml README.md ./
COPY src src
RUN python -m venv /opt/tidings && /opt/tidings/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin tidings \
    && install --directory --owner tidings --mode 0700 /var/lib/tidings
COPY --from=build /opt/tidings /opt/tidings
ENV PATH=/opt/tidings/bin:$PATH TIDINGS_CONFIG=/etc/tidings/tidings.toml
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /var/lib/tidings
EXPOSE 8420
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8420); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tidings"]
CMD ["serve"]
