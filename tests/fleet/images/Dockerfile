# Stand-ins, from Debian's packages, for images that would come from a registry.
FROM hoplab-test/debian:13 AS packages
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
    --no-install-recommends postgresql prometheus wget busybox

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

# Not Grafana: it answers the health check, and serves the dashboards that it found at its start.
FROM packages AS grafana
CMD mkdir -p /www/api /www/d && echo ok >/www/api/health \
    && for file in "$HOPLAB_DASHBOARDS"/*.json; do cp "$file" "/www/d/hoplab-$(basename "$file" .json)"; done \
    && exec busybox httpd -f -p 3000 -h /www
STOPSIGNAL SIGKILL
