# From the repository's root: docker build -f deploy/Dockerfile -t aspire:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked -p aspire && cp target/release/aspire /aspire

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/aspire aspire \
    && install -d -o aspire -g aspire -m 700 /var/lib/aspire
COPY --from=build /aspire /usr/local/bin/aspire
USER 10001
ENV ASPIRE_DATA_DIR=/var/lib/aspire
EXPOSE 7400 7410 7411 7412 7413
ENTRYPOINT ["aspire"]
CMD ["all"]
