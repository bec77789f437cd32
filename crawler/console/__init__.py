"""The web console and the HTTP API. Each topic's module holds both its pages and its JSON routes."""
