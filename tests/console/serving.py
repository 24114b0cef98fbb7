"""Runs `driftmill serve`, and talks to it as an outside client would."""

import http.client
import json
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.pipeline import wait_until


class Server:
    def __init__(self, config, *arguments):
        self._directory = tempfile.TemporaryDirectory(prefix="console-")
        self._output = Path(self._directory.name) / "output"
        address = f"--broker={config.broker}", f"--name={config.name}", "--port=0"
        with self._output.open("w") as output:
            command = [sys.executable, "-m", "driftmill", "serve", *address, *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
        output = self._output.read_text()
        assert (self.process.returncode, "Traceback" in output) == (0, False), output

    @property
    def link(self):
        """As it was printed."""

        def printed():
            assert self.process.poll() is None, self._output.read_text()
            return re.search(r"is at (\S+)\n", self._output.read_text())

        return wait_until(printed, "the console's address")[1]

    @property
    def port(self):
        return int(re.search(r":(\d+)/", self.link)[1])

    def request(self, method, path, body=None, **headers):
        """The response, with its body in `data`. Dicts and lists are sent as JSON."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            connection.request(method, path, data, {"Content-Type": "application/json"} | headers)
            response = connection.getresponse()
            response.data = response.read()
            return response

    def call(self, path, body=None, **headers):
        """The status and JSON of a route under /api/. It posts if there is a body."""
        response = self.request("GET" if body is None else "POST", f"/api/{path}", body, **headers)
        return response.status, json.loads(response.data)
