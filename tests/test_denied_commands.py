"""No compound command with a denied part in it runs that part. A stub on PATH is the judge."""

import random
import shlex
import subprocess

import pytest

from support.verdicts import command_verdicts
from support.world import needs_sandbox

SPELLINGS = [
    *(
        "deploy prod",
        "deploy  -v prod",
        "'deploy' \"prod\"",
        "dep\\loy pr''od",
        "./bin/deploy prod",
    ),
    *("X=1 deploy prod", "2>&1 deploy prod", "deploy >/dev/null prod", "$'deploy' prod"),
    *("{deploy,prod}", "deploy $(echo prod)", "./bin/depl?y prod", "dep\\\nloy prod"),
    *(
        "env -u name deploy prod",
        "timeout 9 deploy prod",
        "command deploy prod",
        "time deploy prod",
    ),
    *(
        "nice env $(echo deploy) prod",
        "timeout -s kill 9 $(echo deploy) prod",
        "env -S'deploy prod'",
    ),
    *("echo prod | xargs deploy", "echo deploy prod | xargs env", "env ./bin/depl?y prod"),
    *("find . -maxdepth 0 -exec deploy prod \\;", "deploy <<<x prod", '$"deploy" prod'),
    *("flock lock $(echo deploy) prod", "deploy ${none:-prod}", "deploy pro{d,}"),
]
# S is the script so far, Q is the same in quotes, and N is a number of its own.
SHAPES = [
    *("true && S", "false || S", "echo a; S", "echo a\nS", "echo a | { S\n}", "{ S\n} | cat"),
    *("( S\n)", "{ S\n} & wait", "! { S\n}", "echo $( S\n)", 'echo "a $( S\n)"', "x=$( S\n)"),
    *("cat <( S\n)", "echo ${none:-$( S\n)}", "[[ -n $( S\n) ]]", "echo $(( $( S\n) + 1 ))"),
    *("echo `eval B`", "cat <<EN\n$( S\n)\nEN", "cat <<-EN\n\t$( S\n)\n\tEN", "cat <<<$( S\n)"),
    *("cat <<EN\n`eval B`\nEN", "bash <<'EN'\nS\nEN", "cat <<EN && eval Q\ntext\nEN", "sh <<<Q"),
    *("cat <<'EN' | bash\nS\nEN", "bash -c Q", "env bash -ec Q", "eval Q", "echo Q | bash"),
    *("trap Q EXIT", "source <(echo Q)", ". /dev/stdin <<<Q", 'v=Q; eval "$v"', "time { S\n}"),
    *("fN() { S\n}; fN", "function fN { S\n}; fN", "for i in 1; do S\ndone", "# note\nS"),
    *("while true; do S\nbreak; done", "if true; then S\nfi", "case a in a) S\n;; esac"),
    *("echo Q | xargs -0 bash -c", "shopt -s expand_aliases; alias aN=Q\naN", "a=($( S\n))"),
    *("v=Q; let 'a[$(eval \"$v\")]'", "export x=$( S\n)", "echo a > /dev/null$( S\n)"),
    *("! for i in 1; do S\ndone", "! if true; then S\nfi", "time ! eval Q", "! ! eval Q"),
    *("coproc { S\n}; wait", "eval 'true;' eval B", "until S\ntrue; do :; done", "! ( S\n)"),
    *("cat <<EN; eval Q\ntext\nEN", "echo a |& eval Q", "for ((i=0;i<1;i++)); do S\ndone"),
    *("echo \\\\\nS", "echo a \\\n\nS", "a=1 b=2\nS", "echo $\nS", "[ a ] && { S\n}"),
    *("builtin source <(echo Q)", "echo a#b; S", "echo '#' \"'\"; S"),
]
# The grammar takes these apart wrongly, and reports no error.
MISREAD = ['echo a \\\n\n$"deploy" prod', "coproc { false || {deploy,prod}\n}; wait"]


def wrap(shape, script, number):
    quoted = shlex.quote(script)
    escaped = quoted.replace("\\", "\\\\").replace("`", "\\`").replace("$", "\\$")
    parts = {"S": script, "Q": quoted, "B": escaped, "N": str(number)}
    return "".join(parts.get(letter, letter) for letter in shape)


def generated(seed, count):
    """Every spelling and every shape alone, then random nestings of them."""
    chance = random.Random(seed)
    scripts = [*SPELLINGS, *(wrap(shape, "deploy prod", 0) for shape in SHAPES)]
    for _ in range(count):
        script = chance.choice(SPELLINGS)
        for depth in range(chance.randint(1, 4)):
            script = wrap(chance.choice(SHAPES), script, depth)
        scripts.append(script)
    return scripts + MISREAD


@pytest.fixture
def ran(world):
    ran = world.work / "ran"
    stub = f'#!/bin/sh\ncase " $* " in *" prod "*) touch {shlex.quote(str(ran))};; esac\necho 0\n'
    world.write("bin/deploy", stub).chmod(0o755)
    world.env["PATH"] = f"{world.work / 'bin'}:{world.env['PATH']}"
    return ran


def test_the_generated_commands_do_run_the_stub_when_nothing_stops_them(world, ran):
    def runs_it(script):
        ran.unlink(missing_ok=True)
        subprocess.run(
            ["bash", "-c", script], cwd=world.work, env=world.env, input="", capture_output=True
        )
        return ran.exists()

    harmless = [script for script in generated(1, 100) if not runs_it(script)]
    assert len(harmless) < 20, harmless


@pytest.mark.parametrize(
    ("mode", "seed"), [("yolo", 1), pytest.param("auto", 2, marks=needs_sandbox)]
)
def test_no_denied_part_runs(world, ran, mode, seed):
    world.configure('permissions { deny = ["bash(deploy prod:*)"] }')
    agent = world.agent("--mode", mode)

    verdicts = command_verdicts(agent, generated(seed, 400))

    assert not ran.exists(), [script for script, verdict in verdicts.items() if verdict == "run"]
    ordinary = [
        "deploy staging | cat",
        'for n in 1 2; do timeout 9 echo "$n"; done',
        "env A=1 deploy staging",
        "timeout 9 echo 'print(1)'",
        "find . -name '*.py' | xargs wc -l",
        "source bin/activate; echo $(deploy staging)",
    ]
    assert command_verdicts(agent, ordinary) == dict.fromkeys(ordinary, "run")
