FROM rust:1.100-trixie AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked --bin exporter

# The same Debian release as above, so that the C library matches.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/target/release/exporter /usr/local/bin/exporter
# A number, since Kubernetes cannot check `runAsNonRoot` against a name.
USER 65532:65532
ENTRYPOINT ["exporter"]
