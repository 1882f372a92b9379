"""The counts of a baseline, as they are stored with each run that was compared with it."""

from __future__ import annotations

import io
from collections.abc import Iterator

from ..files.json_stream import JsonStream
from ..records.ids import dumps
from ..records.runs import Baseline, CountedCase


def dump(baseline: Baseline) -> bytes:
    """One JSON object, whose last key is ``cases``."""
    head = {"id": baseline.id, "finished": baseline.finished, "summary": baseline.summary}
    data, comma = io.BytesIO(), ""
    data.write(f'{dumps(head)[:-1]},"cases":{{'.encode())
    for case_id, *counts in baseline.cases:
        data.write(f"{comma}{dumps(case_id)}:{dumps(counts)}".encode())
        comma = ","
    data.write(b"}}")
    return data.getvalue()


def load(data: bytes) -> Baseline:
    reader, head = JsonStream(io.TextIOWrapper(io.BytesIO(data), "ascii"), 2**30), {}
    for key in reader.items("{}"):
        if key == "cases":
            break
        head[key] = reader.value()

    def cases() -> Iterator[CountedCase]:
        for case_id in reader.items("{}"):
            yield CountedCase(case_id, *reader.value())

    return Baseline(head["id"], head["finished"], head["summary"], cases())
