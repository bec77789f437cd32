import pytest

from tests.support.observations import ObservationRecorder


@pytest.fixture
def recorder(store):
    return ObservationRecorder(store)
