# From the repository's root:
#
#   docker build -f configs/Dockerfile -t levee .
#   docker run -p 127.0.0.1:6380:6380 -e DB_PASSWORD -v ./levee.toml:/etc/levee/levee.toml:ro levee
#
# No client reaches a container over its loopback. So the command below listens on every address,
# and clients are refused unless Redis has a password or the config sets protected_mode = false.

FROM rust:1.94-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/levee /usr/local/bin/
WORKDIR /etc/levee
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 6380
ENTRYPOINT ["levee"]
CMD ["run", "--config", "levee.toml", "--listen", "0.0.0.0:6380"]
