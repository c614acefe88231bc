# A node as it comes out of the box: systemd, SSH, sudo, curl and Python, and nothing of hoplab's.
FROM hoplab-test/debian:13 AS fresh
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
    --no-install-recommends systemd dbus openssh-server sudo curl python3 python3-apt \
    && systemctl mask getty-static.service console-getty.service systemd-sysctl.service \
    systemd-modules-load.service systemd-binfmt.service \
    && : >/etc/machine-id
# A container has no radio.
COPY iw /usr/local/sbin/
RUN mkdir /etc/systemd/system/hoplab-agent.service.d \
    && printf '[Service]\nReadWritePaths=/air\n' >/etc/systemd/system/hoplab-agent.service.d/air.conf
ENV container=docker
# Docker mounts the cgroups read-only, and systemd mounts its own if there are none.
CMD ["sh", "-c", "umount -R /sys/fs/cgroup; exec /lib/systemd/systemd"]

# With what the agent calls, since one node is enough to show that being installed.
FROM fresh AS prepared
RUN apt-get install -y -qq --no-install-recommends iproute2 nftables iperf3 iw rfkill babeld \
    && touch /var/lib/apt/lists
