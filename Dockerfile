# One Doorbuster node, with the console and the storefront. See docs/installing.md.

FROM rust:1.100-bookworm AS build
# Without this target the build leaves the web pages out.
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package doorbuster \
    && strip -o /doorbuster target/release/doorbuster

FROM debian:bookworm-slim
# The certificates are for webhooks and the servers' TLS, and curl is for the health check.
# Debian drops a package's old versions, so a pinned one would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin doorbuster
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/doorbuster/
COPY --from=build /doorbuster /usr/local/bin/doorbuster

USER 10001:10001
ENV DOORBUSTER_LISTEN=0.0.0.0:8080
EXPOSE 8080
# Not /readyz: an orchestrator restarts what is unhealthy, which would not bring a server back.
# The node's certificate, if it has one, does not name this address.
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
    CMD ["sh", "-c", "curl --fail --silent --show-error --insecure --noproxy '*' http${DOORBUSTER_TLS_CERTIFICATE:+s}://127.0.0.1:${DOORBUSTER_LISTEN##*:}/healthz || exit 1"]
ENTRYPOINT ["doorbuster"]
CMD ["serve"]
