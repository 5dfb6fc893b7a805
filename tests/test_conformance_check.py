"""The check that every test's server passes must itself be able to fail."""

from types import SimpleNamespace

import pytest

from support.conformance import SDK_SCHEMAS, check_conformance
from support.programs import needs

pytestmark = needs(SDK_SCHEMAS)

HELLO = {
    1: {"protocolVersion": 1},
    2: {"protocolVersion": 2, "info": {"name": "a", "version": "1"}},
}
OPENED = {"sessionUpdate": "tool_call_update", "toolCallId": "c", "title": "Read"}


def check(version, message, junk=()):
    received = [
        {"jsonrpc": "2.0", **each} for each in ({"id": 1, "result": HELLO[version]}, message)
    ]
    methods = {1: "initialize", 2: "session/new", 3: "_a3s/files"}
    check_conformance(SimpleNamespace(received=received, methods=methods, other=junk))


def update(**fields):
    return {"method": "session/update", "params": {"sessionId": "s", "update": OPENED | fields}}


@pytest.mark.parametrize("version", [1, 2])
def test_each_kind_of_fault_is_caught_even_after_its_sound_twin(version):
    untitled = update()
    del untitled["params"]["update"]["title"]
    error = {"code": 1001, "message": "No"}
    for sound, faulty in [
        (update(), update(sessionUpdate="tool_call_updat")),
        (update(status="failed"), update(status="broken")),
        (update(), update(title=7)),
        (update(_meta={"colour": 1}), update(colour=1)),
        (update(locations=[{"path": "/a"}]), update(locations=[{"path": "/a", "row": 1}])),
        (update(locations=[{"path": "/a"}]), update(locations=[{"path": "a"}])),
        (update(), untitled),
        ({"id": 2, "result": {"sessionId": "s"}}, {"id": 2, "result": {}}),
        ({"id": 3, "result": {"paths": ["a"]}}, {"id": 3, "result": {"paths": "a"}}),
        ({"id": 2, "error": error}, {"id": 2, "error": error | {"code": "1001"}}),
    ]:
        check(version, sound)
        with pytest.raises(AssertionError):
            check(version, faulty)
    with pytest.raises(AssertionError):
        check(version, update(), junk=[b"Starting up"])


def test_a_shape_of_one_version_is_a_fault_in_the_other():
    for version, message in [
        (1, update(status="cancelled")),
        (2, update(sessionUpdate="tool_call")),
    ]:
        check(3 - version, message)
        with pytest.raises(AssertionError):
            check(version, message)
