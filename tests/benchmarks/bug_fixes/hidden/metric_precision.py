from humanize import metric


def fixed():
    assert metric(220_000, "V", precision=2) == "220 kV"
    assert metric(15_000, "W", precision=1) == "15 kW"
    assert metric(-0.25, "A", precision=1) == "-250 mA"
    assert metric(470, precision=1) == "470"


def kept():
    assert metric(1234, "V") == "1.23 kV"
    assert metric(1234, "V", precision=2) == "1.2 kV"
    assert metric(220_000, "V", precision=5) == "220.00 kV"
