from contextlib import closing
from typing import get_args

import pytest

from driftkeel.connectors.files import read_table
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.registry import AnySourceSettings
from tests.connectors.rigs import FolderRig, KafkaCluster, KafkaRig, PostgresRig, PostgresServer, Reader
from tests.connectors.s3 import MinioServer, S3Rig


@pytest.fixture(scope="session")
def kafka_cluster():
    with closing(KafkaCluster()) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgres_server():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    return FolderRig(tmp_path)


@pytest.fixture
def kafka(kafka_cluster):
    return KafkaRig(kafka_cluster)


@pytest.fixture
def postgres(postgres_server, tmp_path):
    return PostgresRig(postgres_server, tmp_path)


def source_kinds():
    union = get_args(AnySourceSettings)[0]
    sources = [each for each in get_args(union) if each.source_class]
    # One that needs a driver needs a server too.
    marks = [[pytest.mark.slow] if each.driver else [] for each in sources]
    return [
        pytest.param(each.model_fields["kind"].default, marks=own)
        for each, own in zip(sources, marks, strict=True)
    ]


@pytest.fixture(params=source_kinds())
def rig(request):
    """Each registered source in turn. A new one needs a fixture that is named after its kind."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def reader(tmp_path):
    with closing(Reader(tmp_path / "data/test/source")) as reader:
        yield reader


@pytest.fixture
def s3(minio_server, monkeypatch):
    with closing(S3Rig(minio_server, monkeypatch)) as rig:
        yield rig


@pytest.fixture(scope="session")
def minio_server():
    with closing(MinioServer()) as server:
        yield server


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes under a name, and reads the file."""

    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table([str(tmp_path / name)], ReadOptions(**options))

    return read
