"""Index a folder of recordings, and list the sequences that are most like the first one.

Usage: python scripts/index_corpus.py FOLDER INDEX_FILE
"""

import sys

import tsindex


def main(folder: str, path: str) -> None:
    # Resampling to one length lets `search` compare recordings of any lengths.
    with tsindex.create(path, length=256, exist_ok=True) as index:
        reading = tsindex.read(folder)
        ids = index.add(reading, on_conflict="replace")
        print(f"{reading.summary()}; {path} holds {len(index):,} sequences")
        print(index.search(index.get(ids[0]), k=5))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except tsindex.Error as error:
        sys.exit(str(error))
