"""The state and services that the campus spider shares with its middlewares, pipelines and tasks."""
