import socket
import subprocess
import sys

import pytest

SCHEDULER = """
import asyncio, distributed
async def serve():
    async with distributed.Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0", dashboard=False) as s:
        print(s.address, flush=True)
        await s.finished()
asyncio.run(serve())
"""


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a real Dask scheduler with two workers, each a process of its own, on loopback."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("cluster")
    options = {"cwd": folder, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", SCHEDULER], **options)]
    try:
        address = processes[0].stdout.readline().strip()
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        worker += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes += [subprocess.Popen([*worker, "--local-directory", folder], **options) for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.communicate()


@pytest.fixture
def no_scheduler():
    """An address on loopback that is ours, and at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"
