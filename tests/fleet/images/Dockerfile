# Stand-ins, from Debian's packages, for images that would come from a registry.
FROM hoplab-test/debian AS packages
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
    --no-install-recommends postgresql prometheus wget

# As the postgres image: its variables, its folder and its user.
FROM packages AS postgres
COPY postgres /usr/local/bin/
RUN install -d -o postgres -m 700 /var/lib/postgresql/data
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["/usr/local/bin/postgres"]

FROM packages AS prometheus
RUN install -d -o nobody /prometheus
USER nobody
ENTRYPOINT ["prometheus"]
