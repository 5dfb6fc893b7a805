import tomlkit


def fixed():
    doc = tomlkit.parse("[tool]\na = 1 # why\n")
    doc["tool"] |= {"b": 2}
    assert tomlkit.dumps(doc) == "[tool]\na = 1 # why\nb = 2\n"

    doc = tomlkit.parse("a = 1 # why\nb = 1\n")
    doc |= {"b": 2, "c": 3}
    assert tomlkit.dumps(doc) == "a = 1 # why\nb = 2\nc = 3\n"
    assert doc | {"d": 4} == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert "d" not in doc


def kept():
    doc = tomlkit.parse("[tool]\na = 1 # why\n")
    doc["tool"].update({"b": 2})
    assert tomlkit.dumps(doc) == "[tool]\na = 1 # why\nb = 2\n"
