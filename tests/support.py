import os
import shutil
import socket

import pytest

# .ci/run installs there what Debian lacks.
SERVERS = os.pathsep.join([os.environ["PATH"], "/opt/driftkeel-servers/bin"])


def require_program(name, path=None):
    """The program's full path. Without it a test is skipped, except in CI, where it fails."""
    found = shutil.which(name, path=path)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
