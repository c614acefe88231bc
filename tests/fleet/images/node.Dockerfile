# A node as it comes out of the box: systemd, SSH and Python, and nothing of hoplab's.
FROM hoplab-test/debian
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
    --no-install-recommends systemd dbus openssh-server python3 python3-apt \
    && systemctl mask getty-static.service console-getty.service systemd-sysctl.service \
    systemd-modules-load.service systemd-binfmt.service \
    && : >/etc/machine-id
ENV container=docker
# Docker mounts the cgroups read-only, and systemd mounts its own if there are none.
CMD ["sh", "-c", "umount -R /sys/fs/cgroup; exec /lib/systemd/systemd"]
