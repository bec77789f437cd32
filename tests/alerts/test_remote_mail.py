"""Mail to a server that is not on loopback, inside a network namespace that has no other interface."""

import json
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from tests.support.released_workspace import ReleasedWorkspace
from tests.support.servers import find_program
from tests.support.smtp import MailServer

#: A documentation address, assigned only inside the namespace.
SERVER_ADDRESS = "192.0.2.25"
UNSHARE = ["unshare", "--map-root-user", "--net"]


def run_scenarios(directory):
    """Return, for each scenario, the error of `campus notify` and whether each message was encrypted."""
    for arguments in "link set lo up", f"address add {SERVER_ADDRESS}/32 dev lo":
        subprocess.run([find_program("ip"), *arguments.split()], check=True)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(SERVER_ADDRESS).configure_cert(context)
    authority.cert_pem.write_to_path(directory / "ca.pem")
    scenarios = {
        "clear text": (None, {}, 1),
        "untrusted": (context, {}, 1),
        "trusted": (context, {"CAMPUS_MAIL_CA_CERTS": str(directory / "ca.pem")}, 0),
        "clear text, opted out": (None, {"CAMPUS_MAIL_INSECURE": True}, 0),
        "untrusted, opted out": (context, {"CAMPUS_MAIL_INSECURE": True}, 0),
        "login, opted out": (None, {"CAMPUS_MAIL_INSECURE": True, "MAIL_USER": "campus"}, 1),
    }
    results = {}
    for index, (name, (tls_context, settings, status)) in enumerate(scenarios.items()):
        with MailServer(SERVER_ADDRESS, tls_context=tls_context) as server:
            workspace = ReleasedWorkspace(directory / str(index))
            workspace.set_settings(**server.settings, **settings)
            if name == "clear text":
                assert "CAMPUS_MAIL_INSECURE" in workspace.run_campus("doctor", "--json", status=1).stdout
            results[name] = workspace.run_json("notify", status=status)[0]["error"], server.encrypted
    return results


def test_remote_server_requires_verified_tls_unless_opted_out(tmp_path):
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces are not permitted")
    find_program("ip")
    command = [*UNSHARE, sys.executable, "-m", "tests.alerts.test_remote_mail", tmp_path]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    expected_errors = {
        "clear text": "CAMPUS_MAIL_INSECURE",
        "untrusted": "CAMPUS_MAIL_CA_CERTS",
        "login, opted out": "offers no TLS",
    }
    for name, expected_error in expected_errors.items():
        error, encrypted = results.pop(name)
        assert expected_error in error
        assert encrypted == []
    assert results == {
        "trusted": ["", [True, True]],
        "clear text, opted out": ["", [False, False]],
        "untrusted, opted out": ["", [True, True]],
    }


if __name__ == "__main__":
    print(json.dumps(run_scenarios(Path(sys.argv[1]))))
