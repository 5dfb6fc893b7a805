from humanize import naturaldelta


def fixed():
    assert naturaldelta(0.25, minimum_unit="milliseconds") == "250 milliseconds"
    assert naturaldelta(0.000004, minimum_unit="microseconds") == "4 microseconds"


def kept():
    assert naturaldelta(0.25) == "a moment"
    assert naturaldelta(30.5) == "30 seconds"
    assert naturaldelta("30") == "30 seconds"
    assert naturaldelta(float("nan")) == "nan"
    assert naturaldelta("inf") == "inf"
    assert naturaldelta(None) == "None"
