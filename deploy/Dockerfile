# From the repository's root:
#   docker build -f deploy/Dockerfile -t linerate .
#   docker run -v "$PWD:/work" -u "$(id -u)" linerate run
# Its server then runs on epoll. For io_uring, add --security-opt seccomp=deploy/seccomp.json.
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --all-features --bin linerate

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -r /var/lib/apt/lists && install -d -o nobody /work
COPY --from=build /source/target/release/linerate /usr/local/bin/
USER 65534
WORKDIR /work
# As process 1, linerate would ignore SIGTERM until it has connected.
ENTRYPOINT ["tini", "--", "linerate"]
