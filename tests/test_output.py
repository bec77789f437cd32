import pytest

from campuscrawl.cli.output import MAX_TABLE_ROWS, print_table


@pytest.mark.parametrize("count", [MAX_TABLE_ROWS, MAX_TABLE_ROWS + 2])
def test_a_table_of_any_length_has_every_row_and_no_control_character(capsys, count):
    print_table(["n", "text"], ((n, "a\x1b\tb") for n in range(count)), "Title")
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line.strip()]
    assert lines == [["Title"], ["n", "text"], *([str(n), "a", "b"] for n in range(count))]
