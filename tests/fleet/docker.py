"""Docker, with stand-ins for the images of a registry."""

import functools
import ssl
import subprocess
import tarfile
from pathlib import Path

from tests.fleet import ROOT, SYSTEMS

DEBIAN = "hoplab-test/debian:13"
# Without BuildKit, since conda-forge's Buildx states no version, and Compose refuses it.
CURRENT_COMPOSE = {"DOCKER_CONFIG": str(SYSTEMS / "docker"), "DOCKER_BUILDKIT": "0"}
IMAGES = Path(__file__).with_name("images")


def run(*command, check=True, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert not (check and done.returncode), done.stdout[-4000:] + done.stderr[-4000:]
    return done


def docker(*arguments, **options):
    return run("docker", *arguments, **options).stdout.strip()


def compose_command(env):
    has_plugin = not run("docker", "compose", "version", check=False, env=env).returncode
    return ["docker", "compose"] if has_plugin else ["docker-compose"]


@functools.cache
def import_debian():
    """With this machine's certificate authorities, which its way to the packages may need."""
    if not (based := SYSTEMS / "debian-13-with-authorities.tar").exists():
        based.with_suffix(".new").write_bytes((SYSTEMS / "debian-13.tar").read_bytes())
        with tarfile.open(based.with_suffix(".new"), "a") as archive:
            trusted = Path(ssl.get_default_verify_paths().cafile).resolve()
            archive.add(trusted, "etc/ssl/host.pem")
        based.with_suffix(".new").rename(based)
    elif docker("images", "--quiet", DEBIAN):
        return
    path = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin"
    docker("import", "--change", path, "--change", "ENV PIP_CERT=/etc/ssl/host.pem", based, DEBIAN)


def build(name, *options):
    import_debian()
    docker("build", "--network=host", f"--tag=hoplab-test/{name}", *options, IMAGES)
    return f"hoplab-test/{name}"


def stack_settings():
    """The variables that put stand-ins in the place of each image."""
    return {
        "HOPLAB_DEBIAN_IMAGE": DEBIAN,
        "HOPLAB_POSTGRES_IMAGE": build("postgres", "--target=postgres"),
        "HOPLAB_PROMETHEUS_IMAGE": build("prometheus", "--target=prometheus"),
        "HOPLAB_GRAFANA_IMAGE": build("grafana", "--target=grafana"),
        "HOPLAB_CONTROLLER_IMAGE": "hoplab-test/controller",
        "HOPLAB_AGENT_IMAGE": "hoplab-test/agent",
        "HOPLAB_AGENT_FROM": "dist",
        "HOPLAB_BUILD_NETWORK": "host",
        "HOPLAB_LISTEN": "127.0.0.1:",
        "HOPLAB_PROMETHEUS_LISTEN": "127.0.0.1:",
    }


class Stack:
    def __init__(self, project, env, folder=ROOT):
        self.project, self._options = project, {"env": env, "cwd": folder}
        self._command = compose_command(env)

    def __call__(self, *arguments):
        options = ["--project-name", self.project, "--profile", "agents"]
        return run(*self._command, *options, *arguments, **self._options).stdout.strip()

    def secret(self, name):
        return self("exec", "-T", "controller", "cat", f"/var/lib/hoplab/server/{name}")
