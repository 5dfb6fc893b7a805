from datetime import timedelta

from humanize import naturaldelta


def fixed():
    assert naturaldelta(timedelta(hours=-3)) == "3 hours"
    assert naturaldelta(-5) == "5 seconds"
    assert naturaldelta(timedelta(days=-2, hours=-1)) == "2 days"
    assert naturaldelta(timedelta(milliseconds=-40), minimum_unit="milliseconds") == (
        "40 milliseconds"
    )


def kept():
    assert naturaldelta(timedelta(hours=3)) == "3 hours"
    assert naturaldelta(timedelta(days=-4)) == "4 days"
    assert naturaldelta("soon") == "soon"
