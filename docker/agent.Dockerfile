ARG DEBIAN
FROM ${DEBIAN} AS build
# source: compile it here. dist: take what `make dist` has built.
ARG AGENT=source
RUN [ "$AGENT" = dist ] || { apt-get update -qq && apt-get install -y -qq --no-install-recommends \
    cargo-web g++ make pkg-config libssl-dev ca-certificates; }
COPY . /src
RUN if [ "$AGENT" = dist ]; then cp "/src/dist/hoplab-agent-$(uname -m)" /hoplab-agent; \
    else cargo build --quiet --release --locked --manifest-path /src/node-agent/Cargo.toml \
    && mv /src/node-agent/target/release/hoplab-agent / && rm -r /src/node-agent/target; fi

FROM ${DEBIAN}
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    iproute2 nftables iperf3 babeld openssl \
    && rm -r /var/lib/apt/lists
COPY --from=build /hoplab-agent /usr/local/bin/
ENTRYPOINT ["hoplab-agent"]
