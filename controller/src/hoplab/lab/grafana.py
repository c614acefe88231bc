"""A private Grafana server with hoplab's dashboards, if one is installed."""

import os
import secrets
import shutil
from pathlib import Path

from sqlalchemy import URL

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.folder import Folder
from hoplab.server.store import reader
from hoplab.util.files import read_or_create

DASHBOARDS = Path(__file__).with_name("dashboards").resolve()
PASSWORD_FILE = "grafana.password"
_PACKAGES_PLUGINS = Path("/var/lib/grafana/plugins-bundled")


def installation() -> tuple[str, Path]:
    """The program, and the folder with its web files."""
    if not (program := shutil.which("grafana", path=programs.search_path())):
        raise HoplabError("Grafana is not installed. Install version 11 or later for dashboards.")
    prefix = Path(program).resolve().parents[1]
    for home in (prefix, prefix / "share/grafana", Path("/usr/share/grafana")):
        if (home / "conf/defaults.ini").exists():
            # The package's `grafana` is a wrapper. It forces a configuration that ordinary users
            # cannot read, and an older one leaves its server running when it is stopped.
            own = home / "bin/grafana"
            return str(own) if own.exists() else program, home
    raise HoplabError(f"{program} has no conf/defaults.ini near it. Install Grafana again.")


class Grafana:
    def __init__(self, folder: Folder, database: URL) -> None:
        self._folder, self._database = folder, database
        self._process: programs.Process | None = None

    async def start(self, prometheus: str) -> str:
        """Returns its URL once it answers."""
        program, home = installation()
        await self.stop()
        path, port = self._folder.path, self._folder.free_port("grafana")
        password = read_or_create(path / PASSWORD_FILE, secrets.token_hex(12).encode)
        url = f"http://127.0.0.1:{port}"
        env = {
            "PATH": programs.search_path(),
            "GF_SERVER_HTTP_ADDR": "127.0.0.1",
            "GF_SERVER_HTTP_PORT": str(port),
            "GF_SERVER_ROOT_URL": url,
            "GF_PATHS_DATA": str(path / "grafana"),
            "GF_PATHS_PLUGINS": str(path / "grafana/plugins"),
            "GF_PATHS_PROVISIONING": str(DASHBOARDS / "provisioning"),
            "GF_LOG_MODE": "console",
            "GF_SECURITY_ADMIN_PASSWORD": password.decode().strip(),
            "GF_ANALYTICS_REPORTING_ENABLED": "false",
            "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
            "GF_PLUGINS_PREINSTALL_DISABLED": "true",
            "GF_DASHBOARDS_MIN_REFRESH_INTERVAL": "2s",
            "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": str(DASHBOARDS / "fleet.json"),
            # The provisioning files read the rest.
            "GF_HOPLAB_READER_PASSWORD": (path / reader.PASSWORD_FILE).read_text().strip(),
            "HOPLAB_DASHBOARDS": str(DASHBOARDS),
            "HOPLAB_PROMETHEUS_URL": prometheus,
            "HOPLAB_POSTGRES_ADDRESS": f"{self._database.host}:{self._database.port}",
            "HOPLAB_POSTGRES_DATABASE": self._database.database or "",
        }
        # From 13.2 on, the two data sources are plugins. Grafana looks for them under its data
        # folder, which is ours.
        places = (home / "data/plugins-bundled", _PACKAGES_PLUGINS)
        if bundled := next(filter(os.path.isdir, places), None):
            env["GF_PATHS_BUNDLED_PLUGINS"] = str(bundled)
        command = programs.tethered([program, "server", f"--homepath={home}"], "TERM")
        log = self._folder.log("grafana")
        self._process = await programs.start(command, log, env=env, pass_fds=(self._folder.lock,))
        await programs.wait_for_answer("Grafana", self._process, log, f"{url}/api/health")
        return url

    async def stop(self) -> None:
        if self._process:
            await programs.stop(self._process)
