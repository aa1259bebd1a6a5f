# From the repository's root: docker build --file deploy/Dockerfile --tag sigtag:0.1.0 .
FROM rust:1.95-slim-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential pkg-config libssl-dev zlib1g-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked --workspace --bin sigtag

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 tzdata zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 /var/lib/sigtag
COPY --from=build /src/target/release/sigtag /usr/local/bin/sigtag
USER 65532:65532
WORKDIR /var/lib/sigtag
EXPOSE 7411 7432
ENTRYPOINT ["/usr/local/bin/sigtag"]
# This refuses to start until a --config has tokens, or --allow-unauthenticated is given.
CMD ["run", "--listen", "0.0.0.0:7411", "--sql-listen", "0.0.0.0:7432"]
