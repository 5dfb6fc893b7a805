import sqlparse


def lines_up(*columns):
    sql = "select * from t order by " + ", ".join(columns)
    expected = "select *\nfrom t\norder by " + ",\n         ".join(columns)
    return sqlparse.format(sql, reindent=True) == expected


def fixed():
    assert lines_up("a desc nulls last", "b asc nulls first", "c")
    assert lines_up("price", "t.added DESC NULLS FIRST", "id DESC")


def kept():
    assert lines_up("a desc", "b asc", "c")
    assert lines_up("description", "ascent")
