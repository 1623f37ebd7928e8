import re

import numpy as np
import pytest

from driftkeel.connectors.formats.scanning import LONG, count_lines, has_text, stripped_length


@pytest.mark.parametrize("size", [0, 1, 100, LONG, LONG + 7])
@pytest.mark.parametrize("ending", [b"", b"\r", b"\n", b"\r\n", b"\n" * 300])
def test_scans_equal_pythons(size, ending):
    data = np.random.default_rng(size).choice(np.frombuffer(b'ab, "\r\n', np.uint8), size).tobytes() + ending
    for end in (None, 0, 1, size // 2, max(len(data) - 1, 0)):
        assert count_lines(data, end) == len(re.findall(rb"\r\n|\r|\n", data[:end]))
    for wanted in (b"a", b"x", b', "', b"ax", b"xa", b"xab", data[-9:], data[:9]):
        assert has_text(data, wanted) == (wanted in data)
    assert stripped_length(data, b"\r\n") == len(data.rstrip(b"\r\n"))
