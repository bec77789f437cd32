"""The scheduling policy of `campus watch`, its stored state and its status. docs/watch.md describes them."""
