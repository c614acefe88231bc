"""A private Prometheus server that scrapes the controller once a second."""

import json
from collections.abc import Callable
from typing import Any

from hoplab.errors import HoplabError
from hoplab.lab import programs
from hoplab.lab.folder import Folder
from hoplab.lab.grafana import DASHBOARDS
from hoplab.util.files import write_private


class Prometheus:
    def __init__(self, folder: Folder, controller: str, token: str) -> None:
        self._folder, self._controller, self._token = folder, controller, token
        self._process: programs.Process | None = None
        self._answers = False
        self.url: str | None = None

    async def start(self) -> None:
        """Does nothing if it is running."""
        if self._process and self._process.returncode is None:
            return
        job = {
            "job_name": "hoplab",
            "scrape_interval": "1s",
            "authorization": {"credentials": self._token},
            "static_configs": [{"targets": [self._controller], "labels": {"instance": "lab"}}],
        }
        # Prometheus would take a bracket in the folder's name for a pattern.
        write_private(self._folder.path / "alerts.yml", (DASHBOARDS / "alerts.yml").read_bytes())
        config = json.dumps({"rule_files": ["alerts.yml"], "scrape_configs": [job]}, indent=2)
        write_private(self._folder.path / "prometheus.yml", config.encode())
        address = f"127.0.0.1:{self._folder.free_port('prometheus')}"
        command = [
            programs.find("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=prometheus",
            f"--web.listen-address={address}",
            "--scrape.discovery-reload-interval=100ms",
        ]
        self._process = await programs.start(
            programs.tethered(command, "TERM"),
            self._folder.log("prometheus"),
            cwd=self._folder.path,
            pass_fds=(self._folder.lock,),
        )
        self.url, self._answers = f"http://{address}", False

    async def wait_until_up(self) -> None:
        if not self._answers:
            try:
                await self._wait_for(lambda targets: True)
            except HoplabError as error:
                remedy = f"If its data is damaged, remove {self._folder.path / 'prometheus'}"
                raise HoplabError(f"{error}. {remedy}, which holds no result.") from None
            self._answers = True

    async def wait_for_first_scrape(self) -> None:
        """Prometheus looks for its targets only five seconds after it has started."""
        await self._wait_for(lambda targets: any(target["health"] == "up" for target in targets))

    async def _wait_for(self, ready: Callable[[list[dict[str, Any]]], bool]) -> None:
        assert self._process and self.url
        await programs.wait_for_answer(
            "Prometheus",
            self._process,
            self._folder.log("prometheus"),
            f"{self.url}/api/v1/targets",
            lambda answer: ready(answer["data"]["activeTargets"]),
        )

    async def stop(self) -> None:
        if self._process:
            await programs.stop(self._process)
