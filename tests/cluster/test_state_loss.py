"""Lists, pauses and the hash key outlive empty files, a lost frontier and a changed secret."""

import os
import time
from functools import partial

import pytest
import redis

from tests.support.crawling import build_article, build_tree_page
from tests.support.servers import wait_until
from tests.support.site import build_page


def delete_frontier(workspace):
    if url := workspace.settings.get("REDIS_URL"):
        with redis.Redis.from_url(url) as client:
            client.delete(*client.keys(f"{workspace.settings['CAMPUS_PREFIX']}:*"))
    for path in workspace.root.glob("data/frontier-*"):
        path.unlink()


def get_finding_states(workspace):
    return [finding["state"] for finding in workspace.export_records("findings")]


def get_paused_hosts(workspace):
    return {host["host"] for host in workspace.run_json("stats")["hosts"] if host["paused"]}


def get_doctor_output(workspace, status):
    return "\n".join(check["message"] for check in workspace.run_json("doctor", status=status))


def test_an_empty_list_file_removes_nothing(start_site, make_workspace):
    site = start_site(
        {"/": build_page("a forbidden phrase", "/private"), "/private": build_article("private")}
    )
    workspace = make_workspace(site.url)
    workspace.append_lines("blacklist.txt", f"{site.url}/private")
    workspace.append_lines("words.txt", "forbidden phrase")
    workspace.append_lines("sites.csv", "127.0.0.1,Registry,registry@example.edu")
    workspace.run_crawl()
    paths = [workspace.root / name for name in ("blacklist.txt", "words.txt", "sites.csv")]
    for path in paths:
        path.rename(path.with_suffix(".old"))
        path.touch()
    output, doctor_output = workspace.run_crawl(), get_doctor_output(workspace, status=1)
    for path in paths:
        assert f"{path.name} is empty" in output
        assert f"{path.name} is empty" in doctor_output
    assert (site.list_targets("/private"), get_finding_states(workspace)) == ([], ["open"])
    assert "Registry" in workspace.run_campus("findings").stdout

    workspace.run_campus("blacklist", "add", "added.example")
    assert workspace.run_json("blacklist", "list") == [f"{site.url}/private", "added.example"]
    for path in paths:
        path.with_suffix(".old").replace(path)
    assert "In force but not in blacklist.txt: added.example." in get_doctor_output(workspace, status=0)


def test_doctor_reports_an_entry_that_is_not_in_force(make_workspace):
    workspace = make_workspace("http://127.0.0.1:9/")
    path = workspace.root / "blacklist.txt"
    workspace.run_campus("blacklist", "add", "a.example", "b.example")
    workspace.run_campus("blacklist", "remove", "a.example")
    path.write_text("a.example\nb.example\n")
    os.utime(path, (0, time.time() - 3600))
    assert "In blacklist.txt but not in force: a.example." in get_doctor_output(workspace, status=1)
    workspace.run_campus("blacklist", "add", "a.example")
    assert "in force" not in get_doctor_output(workspace, status=0).lower()


def test_pauses_and_list_edits_survive_the_loss_of_the_frontier(
    start_site, make_workspace, frontier_settings
):
    site = start_site({"/": build_article("home", "/private"), "/private": build_article("private")})
    workspace = make_workspace(site.url, **frontier_settings)
    other = make_workspace(site.url, **frontier_settings) if frontier_settings else workspace
    other.run_campus("blacklist", "add", f"{site.url}/private")
    workspace.run_campus("pause", "a.example")
    workspace.run_campus("pause", "b.example")
    workspace.run_campus("resume", "b.example")
    (workspace.root / "blacklist.txt").write_bytes(b"")
    delete_frontier(workspace)
    assert get_paused_hosts(workspace) == {"a.example"}
    workspace.run_crawl()
    assert site.list_targets() == ["/"]

    workspace.run_campus("pause")
    delete_frontier(workspace)
    assert "paused" in workspace.run_campus("recheck", site.url, status=2).stderr
    workspace.run_campus("resume")
    workspace.run_campus("resume", "a.example")
    delete_frontier(workspace)
    assert get_paused_hosts(workspace) == set()


def test_a_worker_fails_when_its_frontier_file_is_replaced(start_site, make_workspace):
    site = start_site(partial(build_tree_page, 500))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.1)
    worker = workspace.start_worker()
    wait_until(site.list_targets)
    (workspace.root / "empty").touch()
    (workspace.root / "empty").replace(workspace.root / "data/frontier-campus.sqlite")
    assert "incomplete" in workspace.wait_for_worker(worker, status=1, timeout=30)


def test_the_latest_backup_wins_whichever_workspace_restores_first(make_workspace, redis_url):
    stale, latest = (make_workspace(REDIS_URL=redis_url, CAMPUS_PREFIX="two-backups") for _ in range(2))
    stale.run_campus("seeds", "add", "removed.example", "removed-later.example")
    stale.run_campus("pause", "resumed.example")
    latest.run_campus("seeds", "remove", "removed.example")
    latest.run_campus("resume", "resumed.example")
    latest.run_campus("pause", "paused.example")
    delete_frontier(stale)
    stale.run_campus("seeds", "remove", "removed-later.example")
    assert (latest.run_json("seeds", "list"), get_paused_hosts(latest)) == ([], {"paused.example"})


@pytest.mark.parametrize("content", [b"", b"\0\xff", b"[]", b'{"board": "x", "seeds": 1}'])
def test_a_corrupt_state_file_is_rebuilt(make_workspace, content):
    workspace = make_workspace("http://127.0.0.1:9/")
    workspace.run_campus("doctor")
    (workspace.root / "data/synced-campus.json").write_bytes(content)
    result = workspace.run_campus("seeds", "list")
    assert (result.stdout, "is corrupt" in result.stderr) == ("http://127.0.0.1:9/\n", True)
    (workspace.root / "data/secret").write_bytes(content)
    assert ("use the cluster's" in get_doctor_output(workspace, status=int(bool(content)))) == bool(content)


def test_changing_the_secret_keeps_findings_and_acceptances(start_site, make_workspace, frontier_settings):
    workspace = make_workspace(start_site({"/": build_page("SSN 536-71-4830")}).url, **frontier_settings)
    secret_path = workspace.root / "data/secret"
    workspace.run_crawl()
    workspace.run_campus("findings", "accept", workspace.export_records("findings")[0]["id"])

    workspace.set_settings(CAMPUS_SECRET="first secret")
    assert "acceptances are kept" in workspace.run_crawl()
    secret_path.unlink()
    delete_frontier(workspace)
    workspace.run_crawl()
    assert get_finding_states(workspace) == ["accepted"]

    workspace.set_settings(CAMPUS_SECRET="second secret")
    assert "write the previous one to data/secret" in workspace.run_crawl(status=1)
    secret_path.write_text("first secret\n")
    workspace.run_crawl()
    assert get_finding_states(workspace) == ["accepted"]

    workspace.set_settings(CAMPUS_SECRET="third secret")
    assert "acceptances: 1" in workspace.run_campus("reset-secret").stderr
    workspace.run_crawl()
    assert get_finding_states(workspace) == ["open"]
