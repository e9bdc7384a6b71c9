import pytest
from consortium import Consortium


@pytest.fixture
def consortium(tmp_path):
    made = []

    def make(*arguments, **keys):
        made.append(Consortium(tmp_path, *arguments, **keys).invite())
        return made[-1]

    yield make
    for one in made:
        one.close()
