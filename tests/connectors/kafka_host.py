"""Runs librdkafka's mock cluster, prints its address, and calls its C functions as standard input asks."""

import ctypes
import json
import sys
from pathlib import Path

import confluent_kafka

package = Path(confluent_kafka.__file__).parent
library = ctypes.CDLL(str(next(package.glob("cimpl*.so"))))  # which links librdkafka
for name in ("conf_new", "new", "mock_cluster_new"):
    getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p

config = ctypes.c_void_p(library.rd_kafka_conf_new())
for key, value in [(b"enable.metrics.push", b"false"), (b"log_level", b"0")]:
    library.rd_kafka_conf_set(config, key, value, None, 0)
client = ctypes.c_void_p(library.rd_kafka_new(0, config, None, 0))
cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(client, 1))
print(library.rd_kafka_mock_cluster_bootstraps(cluster).decode(), flush=True)

for line in sys.stdin:
    name, *arguments = json.loads(line)
    values = [each.encode() if isinstance(each, str) else ctypes.c_int64(each) for each in arguments]
    print(getattr(library, f"rd_kafka_mock_{name}")(cluster, *values), flush=True)
