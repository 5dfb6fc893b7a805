from sqlparse import split


def fixed():
    for body in (
        "SELECT CASE WHEN a THEN 1 END; SELECT CASE WHEN b THEN 2 END; SELECT 3;",
        "SET x = CASE y WHEN 1 THEN 2 ELSE 3 END; " * 3 + "RETURN x;",
    ):
        routine = f"CREATE PROCEDURE p() BEGIN {body} END;"
        assert split(f"{routine} SELECT 4; SELECT 5;") == [routine, "SELECT 4;", "SELECT 5;"]


def kept():
    plain = ["SELECT CASE WHEN a THEN 1 END FROM t;", "SELECT 2;"]
    assert split(" ".join(plain)) == plain
    routine = "CREATE PROCEDURE p() BEGIN IF a THEN SELECT 1; END IF; SELECT 2; END;"
    assert split(f"{routine} SELECT 3;") == [routine, "SELECT 3;"]
