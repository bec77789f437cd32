"""Run the crawler on a sample campus served on loopback."""

import shutil
from pathlib import Path

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.processes import run_workers
from campuscrawl.config import Config
from campuscrawl.demo.campus import SITE_OWNERS
from campuscrawl.demo.server import serve_campus
from campuscrawl.demo.traffic import generate_access_log, generate_search_log
from campuscrawl.errors import CampusError
from campuscrawl.workspace import TEMPLATE_FILES, create_workspace

_MARKER_FILE = ".demo"
SETTINGS = {
    # Override the environment, so that sample data never reaches a real server.
    "REDIS_URL": "",
    "ELASTICSEARCH_URL": "",
    "CAMPUS_WEBHOOK_URL": "",
    "CAMPUS_NOTIFY_URLS": [],
    "DOWNLOAD_DELAY": 0.02,
    "CAMPUS_IP_DELAY": 0.005,
    "CAMPUS_CONTACT": "security@example.edu",
    "CAMPUS_NETWORKS": {"on campus": ["192.0.2.0/24"]},
}


def run_demo(root: Path) -> None:
    """Create a workspace in `root`, replacing an earlier demo, then crawl the campus and import its logs."""
    from campuscrawl.logs import update_exposures
    from campuscrawl.logs.importing.importer import import_logs
    from campuscrawl.search.log_import import SearchLogImporter

    if (root / _MARKER_FILE).exists():
        shutil.rmtree(root / "data", ignore_errors=True)
        for name in TEMPLATE_FILES:
            (root / name).unlink(missing_ok=True)
    config = Config(root.resolve(), SETTINGS)
    with serve_campus() as origins:
        create_workspace(root, [f"{origin}/" for origin in origins.values()])
        (root / _MARKER_FILE).touch()
        with (root / "settings.py").open("a", encoding="utf-8") as file:
            file.writelines(f"{name} = {value!r}\n" for name, value in SETTINGS.items())
        with (root / "sites.csv").open("a", encoding="utf-8") as file:
            file.writelines(
                f"{origins[name]},{owner},{name}@example.edu\n" for name, owner in SITE_OWNERS.items()
            )
        if any(run_workers(config, 1)):
            raise CampusError("The demo crawl failed: its worker exited with a nonzero status.")
    with WorkspaceContext(config) as project:
        for name, origin in origins.items():
            log = root / f"{name}-access.log"
            log.write_text(generate_access_log(name, origins), "utf-8")
            import_logs(config, [log], origin)
        update_exposures(config, project.store)
        (root / "search.log").write_text(generate_search_log(), "utf-8")
        SearchLogImporter(project.store, config).import_file(root / "search.log")
