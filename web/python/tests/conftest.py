import os
import re
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import pytest

from task_agent_client import TaskAgentService

ROOT = Path(__file__).parents[3]


class Server:
    """A `task-agent serve` with keys and the offline planner. Its port and data outlast a restart."""

    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("TASK_", "LANGFUSE_"))}
        self.env |= {
            "TASK_AGENT_ADDR": "127.0.0.1:0",
            "TASK_AGENT_DATA_DIR": str(folder),
            "TASK_AGENT_API_KEY": "operator-key",
            "TASK_AGENT_WORKER_KEY": "worker-key",
        }

    def start(self) -> None:
        self.process = subprocess.Popen(
            [self.binary, "serve"], cwd=self.folder, env=self.env, stderr=subprocess.PIPE, text=True
        )
        assert self.process.stderr
        for line in self.process.stderr:
            if found := re.search(r"listening url=(http://(\S+))", line):
                self.url = found[1]
                self.env |= {"TASK_AGENT_URL": self.url, "TASK_AGENT_ADDR": found[2]}
                return
        pytest.fail("the server did not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()


@pytest.fixture(scope="session")
def binary() -> str:
    return subprocess.check_output(["go", "tool", "-n", "task-agent"], cwd=ROOT, text=True).strip()


@pytest.fixture
def server(binary: str, tmp_path: Path) -> Iterator[Server]:
    server = Server(binary, tmp_path)
    server.start()
    yield server
    server.kill()


@pytest.fixture
async def service(server: Server) -> AsyncIterator[TaskAgentService]:
    async with TaskAgentService(server.url, "operator-key") as service:
        yield service
