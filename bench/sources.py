"""Measure the CPU time to parse each source, and to load its stored tools as a worker does.

python -m bench.sources PATH...
"""

import sys
from pathlib import Path
from time import process_time

from app.catalog.readers.descriptions import read_files
from app.catalog.readers.local import read_local_content
from app.catalog.revision import build_revision, unpack_tools
from app.catalog.spec import SourceOptions


def measure_source(path: Path) -> str:
    started_at = process_time()
    options = SourceOptions(base_url="http://127.0.0.1")
    revision = build_revision(
        read_files("bench", options, read_local_content(path)["files"]), None, declared=False
    )
    parsed_at = process_time()
    tools = unpack_tools(revision.packed_tools, revision.source.revision)
    times = f"{parsed_at - started_at:.2f} s | {process_time() - parsed_at:.2f} s"
    return f"| {path.name} | {len(tools):,} | {len(revision.source.skipped)} | {times} |"


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(measure_source(Path(argument)))
