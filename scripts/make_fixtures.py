"""Write small indexes of the current format, with every kind of data, to tests/fixtures/<format>/.

Run it once for each new format. The folders of earlier formats stay as they are, for migrations to be tested on.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import tsindex
from tsindex.store.schema import REVISION

TESTS = Path(__file__).parents[1] / "tests"


def main() -> None:
    sys.path.insert(0, str(TESTS))
    from fixtures.contents import INDEXES

    (folder := TESTS / "fixtures" / REVISION).mkdir(exist_ok=True)
    for name, (settings, stored, deleted, latest) in INDEXES.items():
        with tempfile.TemporaryDirectory() as scratch:
            with tsindex.create(path := Path(scratch) / "index.db", **settings) as index:
                index.add(stored + deleted)
                index.compact()
                index.delete([record.id for record in deleted])
                # The last record is stored in two steps, so a long one has its word worked out on demand.
                *others, last = latest
                index.add([*others, tsindex.Record(last.id, last.values[:-1], meta=last.meta, channels=last.channels)])
                index.append(last.id, last.values[-1:])
            (kept := folder / f"{name}.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        print(f"{kept}: {kept.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
