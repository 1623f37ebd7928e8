"""The least that any replay of a file could take here: `python floor.py FILE`.

It imports the libraries, calls one cached kernel, and has Arrow decode the file meanwhile. It judges nothing.
"""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path


def read(path: Path) -> None:
    if path.suffix == ".parquet":
        file = pq.ParquetFile(path, read_dictionary=pq.read_schema(path).names)
        for _ in file.iter_batches(32_768, use_threads=False):
            pass
    else:
        form = "csv" if path.suffix == ".csv" else "json"
        getattr(import_module(f"pyarrow.{form}"), f"read_{form}")(path)


gc.disable()
sys.modules |= dict.fromkeys(["pandas", "scipy.linalg", "cffi"])  # which would only be probed for
pq = import_module("pyarrow.parquet")
with ThreadPoolExecutor(1) as thread:
    reading = thread.submit(read, Path(sys.argv[1]))
    for library in ("pyarrow.compute", "pydantic.main", "typer"):
        import_module(library)
    import_module("driftkeel.core.columns.hashing").mix(import_module("numpy").uint64(1))
    reading.result()
os._exit(0)
