# From the top of a checkout:          docker build -f deploy/Dockerfile -t switchboard .
# From the top of a release archive:   the same, with --build-arg BINARY=archive
ARG BINARY=source

# Node builds the console, and runs apps whose actions are in TypeScript.
FROM node:22-bookworm-slim AS node

FROM rust:1.95-bookworm AS source
COPY --from=node /usr/local/bin/ /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/ /usr/local/lib/node_modules/
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin switchboard && strip -o /switchboard target/release/switchboard

FROM scratch AS archive
COPY switchboard /switchboard

FROM ${BINARY} AS binary

FROM node
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && install -d -o node -g node -m 700 /data && install -d -o node -g node /workspace
COPY --from=binary /switchboard /usr/local/bin/switchboard
USER node
WORKDIR /workspace
ENV HOST=0.0.0.0 PORT=3000 DATA_DIR=/data
VOLUME /data
EXPOSE 3000
HEALTHCHECK CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/_agent-native/health`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["switchboard"]
CMD ["serve"]
