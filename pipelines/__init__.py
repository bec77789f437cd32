"""The campus spider's item pipelines. docs/extending.md lists them in the order in which they run."""
