"""The fixtures are what the real programs printed about a small project, which was in /project."""

from pathlib import Path

import pytest

from agent_server.code.output.problems import Reader
from support.scripted_model import call
from support.tool_calls import results

OUTPUT = Path(__file__).with_name("fixtures") / "output"
SOURCES = """
    CMakeLists.txt meson.build run.sh shop.py shop.rb shop.lua unit.py broken.py bad/bad.go
    calc/calc.go calc/calc_test.go other/calc_test.go src/main.c src/link.c src/over.c src/bad.rs
    src/lib.rs src/bad.ts src/Bad.java src/shop/App.java src/shop.js test/shop.test.js test/plain.js
    test/sum.spec.mjs tests/test_shop.py json/decoder.py a.py a.js b.py
"""
GCC = [
    "src/main.c:4:20: error: \u2018total\u2019 undeclared",
    "src/main.c:5:13: error: expected",
    "src/main.c:3:9: warning: unused variable",
]
GO = [
    "calc/calc_test.go:8: TestAdd/small failed: got -1, want 3",
    "calc/calc.go:6: TestFirst failed: panic: runtime error: index out of range",
]
PYTEST = [
    "tests/test_shop.py:7: tests/test_shop.py::test_adds failed: assert -1 == 3",
    "shop.py:5: tests/test_shop.py::TestKinds::test_text[a b] failed: TypeError: unsupported",
]
TSC = [
    "src/bad.ts:1:7: error: TS2322: Type 'string'",
    "src/bad.ts:2:7: error: TS2322",
    "src/bad.ts:2:33: error: TS2352",
]
EXPECTED = {
    "asan": ["src/over.c:4: error: AddressSanitizer: heap-buffer-overflow"],
    "bash": ["run.sh:2: error: frobnicate: command not found"],
    "cargo-test": [
        "src/lib.rs:6:5: takes_first failed: index out of bounds",
        "src/lib.rs:10:5: adds failed: assertion `left == right` failed",
        "src/lib.rs:2:9: warning: unused variable: `spare`",
    ],
    "clang": ["src/main.c:4:20: error: use of undeclared", "src/main.c:5:13: error: expected ';'"],
    "cmake": ['CMakeLists.txt:3: error: Unknown CMake command "add_libary".'],
    "eslint": ["a.js:2:1: error: 'nope' is not defined no-undef", "a.js:1:5: warning: 'a' is"],
    "gcc": GCC,
    "go-build": [
        'bad/bad.go:3:8: error: "os" imported',
        "bad/bad.go:5:23: error: undefined: total",
    ],
    "go-test": GO,
    "go-test-json": GO,
    "java": [
        "src/shop/App.java:6: error: java.lang.IllegalStateException: no price",
        "src/shop/App.java:3: error: Caused by: java.lang.NumberFormatException",
    ],
    "javac": ["src/Bad.java:2: error: cannot find symbol"],
    "jest": [
        "test/shop.test.js:4:23: shop \u203a adds failed: expect(received).toBe(expected)",
        "src/shop.js:3:15: shop \u203a names failed: TypeError: Cannot read",
    ],
    "ld": ["src/link.c:2: error: undefined reference to `helper'"],
    "lua": ["shop.lua:2: error: attempt to index local 'user'"],
    "make": GCC,
    "meson": ['meson.build:2:11: error: Unknown function "executabel"'],
    "node": ["src/shop.js:3:15: error: TypeError: Cannot read"],
    "node-test": ["test/plain.js:3:26: adds failed: -1 == 3"],
    "node-test-spec": ["test/plain.js:3:26: adds failed: AssertionError [ERR_ASSERTION]: -1 == 3"],
    "pytest": PYTEST,
    "pytest-conftest": ["b.py:1: error: RuntimeError: no database"],
    "pytest-short": PYTEST,
    "python": [
        "shop.py:10: error: json.decoder.JSONDecodeError: Expecting value",
        "shop.py:12: error: RuntimeError: no price",
    ],
    "python-syntax": ["broken.py:1: error: SyntaxError: invalid syntax"],
    "ruby": ['shop.rb:2: error: invalid value for Integer(): "x"'],
    "ruff": ["a.py:1:1: error: I001", "a.py:1:8: error: F401: `os`", "a.py:3:16: error: F821"],
    "rustc": ["src/bad.rs:2:18: error: E0308: mismatched types"],
    "tsc": TSC,
    "tsc-pretty": TSC,
    "unittest": ["unit.py:4: test_adds (unit.T.test_adds) failed: AssertionError: -1 != 3"],
    "vitest": ["test/sum.spec.mjs:3:17: test/sum.spec.mjs > adds failed: AssertionError: expected"],
}


def triage(**arguments):
    return call("triage", **arguments)


@pytest.fixture
def project(world):
    for name in SOURCES.split():
        world.write(name, "".join(f"line {number}\n" for number in range(1, 21)))
    return world


def test_real_output_gives_places_messages_and_source(project):
    # Each listing starts a process, so most paths are made to be this machine's.
    def output(name):
        text = (OUTPUT / f"{name}.txt").read_text()
        return text if name == "python" else text.replace("/project", str(project.work))

    calls = [triage(text=output(name)) for name in EXPECTED]
    told = dict(zip(EXPECTED, results(project.agent(), *calls), strict=True))
    for name, starts in EXPECTED.items():
        problems = told[name].split("\n\n")[1:]
        assert len(problems) == len(starts), told[name]
        assert all(map(str.startswith, problems, starts)), told[name]
    assert told["javac"].endswith(
        "\n  symbol:   variable total\n  location: class Bad\n"
        "  1|line 1\n> 2|line 2\n  3|line 3\n  4|line 4"
    )
    assert "\n  Expected: 3\n  Received: -1\n" in told["jest"]
    assert "\n  expected `u32`, found `&str`\n" in told["rustc"]
    assert told["go-test"].endswith("  from calc/calc_test.go:15 in calc.TestFirst")
    assert told["pytest"].startswith("2 failed tests.\nReported: 2 failed, 1 passed in")


def test_coverage_reports_give_the_lines_that_never_ran(project):
    reports = [
        "coverage.xml",
        "coverage-py.lcov",
        "cover.out",
        "lcov.info",
        "cobertura-coverage.xml",
    ]
    for name in reports:
        project.write(name, (OUTPUT / name).read_text().replace("/project", str(project.work)))
    lcov = (OUTPUT / "coverage-py.lcov").read_text()
    project.write("windows.lcov", lcov.replace("\n", "\r\n").encode("utf-16"))
    project.write(".env", "A=1\n")
    bad = {
        lcov.partition("LF")[0]: "cut short",
        '<!DOCTYPE c [<!ENTITY a "b">]><coverage>&a;</coverage>': "declares XML entities",
        "<coverage>" + "<a>" * 300: "nested too deeply",
        "<report/>": "not Cobertura",
        "SF:.env\nDA:1,0\nend_of_record": "has no lines.\n[1 protected file(s) left out.]",
    }
    xml, plain, go, js, js_xml, windows, merged, *refusals = results(
        project.agent(),
        *(triage(mode="coverage", path=name) for name in [*reports, "windows.lcov"]),
        triage(text=f"{lcov}SF:./shop.py\nDA:16,2\nDA:1,0\nend_of_record"),
        *(triage(mode="coverage", text=text) for text in bad),
    )
    assert xml == plain == windows
    assert xml.endswith("\nshop.py:9: 50% (5 of 10); not run: 9-12, 16\n  9|line 9")
    assert "calc/calc.go:5: 50% (1 of 2); not run: 5-7" in go
    assert js == js_xml and js.startswith("100% (4 of 4) lines ran")
    assert "60% (6 of 10); not run: 9-12\n" in merged
    for refusal, reason in zip(refusals, bad.values(), strict=True):
        assert reason in refusal


def test_a_command_is_a_bash_call_and_protected_source_stays_out(world):
    world.configure('permissions { deny = ["read(private/**)", "bash(touch:*)"] }')
    for name in (".env", "private/a.c", "../outside.c"):
        world.write(name, "hidden\n")
    (world.work / "link.c").symlink_to(".env")
    world.write("a.c", 'char *password = "hunter2hunter";\nint x\n')
    world.write("old.lcov", "SF:a.c\nDA:1,1\nend_of_record\n")
    names = ["./.env", "private/a.c", "../outside.c", "link.c", "/ci/private/a.c"]
    long, named, denied, unknown, stale = results(
        world.agent(),
        triage(command="seq 9000; echo 'a.c:2:6: error: no semicolon'; seq 9000; exit 2"),
        triage(text="\n".join(f"{name}:1:1: error: bad" for name in names)),
        triage(command="touch made"),
        triage(text="it went badly"),
        triage(mode="coverage", command="false", path="old.lcov"),
    )
    assert long.endswith('  1|char *password = "[masked]";\n> 2|int x\n[Exit code 2]')
    assert "hidden" not in named and "|" not in named and "private/a.c:1:1: error: bad" in named
    assert "denies it" in denied and not (world.work / "made").exists()
    assert unknown == "No error in a form that is known.\nThe output ends:\nit went badly"
    assert "old.lcov is from before this command" in stale and "100%" not in stale


def test_long_lines_and_endless_errors_are_bounded():
    lines = [
        start + unit * 300_000 for start in ("", "  at ", "\t") for unit in (" ", "a.a", "a:1")
    ]
    assert Reader("\n".join(lines)).problems == []
    assert Reader("error: again\n" * 6000).stopped
