import sqlparse


def stripped(sql):
    return sqlparse.format(sql, strip_whitespace=True)


def fixed():
    assert stripped("select a from t where a in ( select b from u where c = 1 )") == (
        "select a from t where a in (select b from u where c = 1)"
    )
    assert stripped("select * from (\n  select 1 from u where x > 2\n  ) as v") == (
        "select * from (select 1 from u where x > 2) as v"
    )


def kept():
    assert stripped("select  f( a,  b )  from t") == "select f(a, b) from t"
    assert stripped("select ' )', now() from t") == "select ' )', now() from t"
