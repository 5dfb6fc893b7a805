import pytest

from support.world import World


@pytest.fixture
def world(tmp_path, request):
    world = World(tmp_path, cold=bool(request.node.get_closest_marker("cold")))
    yield world
    world.close()


@pytest.fixture
def agent(world):
    """A session in default mode, whose user approves everything once."""
    return world.agent()
