"""Invalid command-line arguments produce an error message."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "https://www.example.edu/"], "Name the directory"),
        (["findings", "--site", "re:example"], "regular expression cannot be used"),
        (["search", "--limt", "3", "exam"], "no option --limt"),
        (["search", "exam", "--from-date", "2026-02-30"], "YYYY-MM-DD"),
        (["graph", "--to-date", "2026-02-30"], "YYYY-MM-DD"),
        (["blacklist", "add", "*.pdf"], "names a file"),
    ],
)
def test_invalid_argument_is_reported(make_workspace, arguments, message):
    assert message in make_workspace().run_campus(*arguments, status=2).stderr
