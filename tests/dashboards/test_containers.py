import shutil
import subprocess
import sysconfig
import tomllib

import yaml

from driftkeel.dashboards.addresses import Addresses
from tests.dashboards.generated import ROOT, RULES
from tests.support import SERVERS, require_program

COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())


def check(*command):
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_hadolint_passes():
    check(require_program("hadolint", path=sysconfig.get_path("scripts")), "Dockerfile")


def test_compose_accepts_the_file():
    check(require_program("docker-compose", SERVERS), "config", "--quiet")


def test_the_build_context_holds_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    assert {f"!{path}" for path in needed} <= set((ROOT / ".dockerignore").read_text().split())


def test_ports_are_published_on_loopback_only():
    ports = [port for service in COMPOSE["services"].values() for port in service["ports"]]
    assert len(ports) == 3
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_mounts_exist_and_are_where_the_provisioning_looks():
    mounts = [volume.split(":") for service in COMPOSE["services"].values() for volume in service["volumes"]]
    sources = {target: ROOT / source for source, target, *_ in mounts if source.startswith("./")}
    assert all(source.exists() for source in sources.values())
    assert (sources[Addresses.dashboards_path] / "streams.json").exists()


def test_prometheus_accepts_its_config(tmp_path):
    (tmp_path / "prometheus.yml").write_text(COMPOSE["configs"]["prometheus"]["content"])
    shutil.copy(RULES, tmp_path)
    check(require_program("promtool"), "check", "config", tmp_path / "prometheus.yml")
