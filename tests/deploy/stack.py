"""Runs docker-compose.yml's services as local processes, on loopback ports and scratch paths."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

import yaml

from driftmill.config import load_config
from tests.deploy.files import PROMETHEUS, mounted, read_yaml, services
from tests.pipeline import wait_until
from tests.programs import free_port, program, running_broker

_PIPELINE_FILE = "/etc/driftmill/driftmill.toml"


class Stack(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self._directory = directory
        self._processes = {}
        self.ports = {inside: free_port() for inside in ("9092", "19092", "19093", "9464", "9090", "8470")}
        self._pipeline_file = directory / "driftmill.toml"
        # Snapshots come sooner, so that their panels fill while the test waits.
        settings = mounted("worker", _PIPELINE_FILE).read_text()
        self._pipeline_file.write_text(f"snapshot_seconds = 2\n{self._local(settings)}")
        self.config = load_config(self._pipeline_file, broker=f"127.0.0.1:{self.ports['9092']}")
        """As a client on the host has it."""

    def start_kafka(self):
        settings = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self._local(value)
            for name, value in services()["kafka"]["environment"].items()
            if name != "KAFKA_LOG_DIRS"
        }
        self.enter_context(running_broker(settings=settings))

    def start_driftmill(self, name):
        service = services()[name]
        environment = {key: self._local(value) for key, value in service["environment"].items()}
        environment |= {"XDG_CACHE_HOME": str(self._directory)}
        command = [sys.executable, "-m", "driftmill", *map(self._local, service["command"])]
        self._start(name, command, os.environ | environment)
        if "healthcheck" in service:
            kind, python, *arguments = service["healthcheck"]["test"]
            assert (kind, python) == ("CMD", "python")
            check = [sys.executable, *map(self._local, arguments)]
            self.wait_until(lambda: subprocess.run(check, capture_output=True).returncode == 0, name)

    def start_prometheus(self):
        """With a fixed target in place of Compose's DNS, and quicker scrapes."""
        settings = read_yaml(PROMETHEUS / "prometheus.yml")
        settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings["rule_files"] = [str(PROMETHEUS / name) for name in settings["rule_files"]]
        [job] = settings["scrape_configs"]
        [discovery] = job.pop("dns_sd_configs")
        job["static_configs"] = [{"targets": [self._local(f"127.0.0.1:{discovery['port']}")]}]
        (self._directory / "prometheus.yml").write_text(yaml.safe_dump(settings))
        service = services()["prometheus"]
        options = [re.sub("=(/etc)?/prometheus", f"={self._directory}", each) for each in service["command"]]
        options += [f"--web.listen-address=127.0.0.1:{self.ports['9090']}", "--log.level=warn"]
        self._start("prometheus", [program("prometheus"), *options], None)
        self.wait_until(lambda: _answers(self._local(service["healthcheck"]["test"][-1])), "Prometheus")

    def ask(self, route, **parameters):
        """Prometheus's answer."""
        url = f"http://127.0.0.1:{self.ports['9090']}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"
        try:
            with urllib.request.urlopen(url) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def wait_until(self, condition, what):
        def check():
            for name, process in self._processes.items():
                assert process.poll() is None, f"{name} has ended"
            time.sleep(0.5)
            return condition()

        return wait_until(check, what)

    def stop(self, name):
        """As `docker stop` does. Returns the exit status."""
        process = self._processes.pop(name)
        process.terminate()
        return process.wait(60)

    def _start(self, name, command, environment):
        process = self.enter_context(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL))
        self.callback(process.kill)
        self._processes[name] = process

    def _local(self, text):
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"\bkafka(?=:)|(?<=://)(?=:)|0\.0\.0\.0", "127.0.0.1", text)
        return text.replace(_PIPELINE_FILE, str(self._pipeline_file))


def _answers(url):
    try:
        urllib.request.urlopen(url).close()
    except OSError:
        return False
    return True
