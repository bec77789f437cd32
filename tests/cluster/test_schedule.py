from datetime import datetime

import pytest

from campuscrawl.cluster.schedule import WeeklySchedule
from campuscrawl.config import Config
from campuscrawl.errors import CampusError


def parse_seoul_time(text):
    return datetime.fromisoformat(f"2026-03-{text}+09:00").timestamp()  # the 2nd is a Monday


@pytest.fixture
def config(tmp_path):
    return Config(tmp_path, {"CAMPUS_TIME_ZONE": "Asia/Seoul"})


def test_nights_and_weekends(config):
    week = WeeklySchedule(config, ["Mon-Fri 22:00-06:00", "weekends"])
    inside = ["02T22:00", "03T05:59", "07T12:00", "08T23:59"]
    outside = ["02T05:00", "02T21:59", "03T06:00", "06T12:00"]
    assert [time for time in inside + outside if parse_seoul_time(time) in week] == inside


def test_the_next_start(config):
    week = WeeklySchedule(config, ["Mon,Thursday 02:30"], moments=True)
    assert week.find_next_time(parse_seoul_time("02T02:30")) == parse_seoul_time("05T02:30")


@pytest.mark.parametrize("span", ["", "22:00", "25:00-03:00", "Funday", "22-06"])
def test_invalid_windows_are_rejected(config, span):
    with pytest.raises(CampusError, match="not a time like"):
        WeeklySchedule(config, [span])
