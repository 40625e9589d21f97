"""`python -m tsindex`."""

from tsindex.cli import main

if __name__ == "__main__":
    main()
