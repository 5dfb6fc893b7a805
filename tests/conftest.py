import pytest

from support.world import World


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.close()


@pytest.fixture
def agent(world):
    """A session in default mode, whose user approves everything once."""
    return world.agent()
