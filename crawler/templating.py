"""The Jinja configuration of all HTML templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def create_template_environment(package: str) -> Environment:
    """Return an environment for the templates of `package`, with autoescaping and strict variables."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
