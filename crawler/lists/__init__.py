"""The files that an operator edits: seeds, blacklist, words and site owners."""
