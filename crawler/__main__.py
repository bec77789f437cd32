"""`python -m campuscrawl` is `campus`."""

from campuscrawl.cli.main import main

if __name__ == "__main__":
    main()
