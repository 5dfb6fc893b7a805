"""In each sample, a line that should be found ends with the rule's name after `<-`."""

import re

from support.scripted_model import call
from support.tool_calls import results

SAMPLES = {
    "a.py": """\
def f(db, name, users):
    db.execute(f"SELECT * FROM t WHERE a = '{name}'")  # <- sql-injection
    sql = "SELECT * FROM t"
    sql += " WHERE a = %s" % name
    db.execute(sql)  # <- sql-injection
    db.execute("SELECT * FROM t WHERE a = %s", [name])
    db.execute(f"SELECT * FROM {name} WHERE a = {LIMIT}")
    # os.system("rm " + name)
    note = "eval(name), TODO: not a comment"
    run("ls {}".format(name), shell=True)  # <- shell-injection
    run("ls " + shlex.quote(name), shell=True)
    yaml.load(name)  # <- unsafe-load
    yaml.load(name, Loader=yaml.SafeLoader)
    get(name, verify=False)  # <- tls-unchecked
    mark_safe(f"<b>{name}</b>")  # <- html-injection
    for user in User.objects.filter(name=name):
        key = user.id
        Order.objects.get(user=key)  # <- orm-in-loop
        Order.objects.filter(user=name)
    # TODO: paginate <- TODO
    return [Order.objects.get(user=u) for u in users]  # <- orm-in-loop
def connect(verify=False): ...
""",
    "a.ts": """\
async function f(name: string, ids: number[]) {
  await db.query(`SELECT * FROM t WHERE a = ${name}`); // <- sql-injection
  execSync("ls " + name); // <- shell-injection
  pattern.exec("ls " + name);
  eval(name); // <- eval
  ids.map(async (id) => prisma.user.findUnique({ where: { id } })); // <- orm-in-loop
  for (const id of ids) await repo.findOne(id); // <- orm-in-loop
  /* FIXME slow <- FIXME */
}
""",
    "a.go": """\
package a
func f(name string, ids []int) {
\tq := fmt.Sprintf("SELECT * FROM t WHERE a = '%s'", name)
\tdb.QueryContext(ctx, q) // <- sql-injection
\tdb.Query(fmt.Sprintf("SELECT * FROM t WHERE a = %d AND b = $1", 1), name)
\texec.Command("sh", "-c", "ls "+name) // <- shell-injection
\trc4.NewCipher(key) // <- weak-cipher
\tfor _, id := range ids {
\t\tdb.QueryRow("SELECT a FROM t WHERE id = $1", id) // <- sql-in-loop
\t\tdb.Where("id = ?", id).First(&row) // <- orm-in-loop
\t\tdb = db.Where("id <> ?", id)
\t}
}
""",
    "a.rs": """\
fn f(name: &str, ids: &[i32]) {
    db.execute(&format!("DELETE FROM t WHERE a = '{name}'"), []); // <- sql-injection
    Command::new("sh").arg("-c").arg(format!("ls {}", name)); // <- shell-injection
    for id in ids {
        db.query_row("SELECT a FROM t WHERE id = ?", [id], get); // <- sql-in-loop
    }
}
#[cfg(test)]
mod tests {
    fn t() { client.danger_accept_invalid_certs(true); }
}
""",
    "A.java": """\
class A { void f(String name) {
  s.executeQuery("SELECT * FROM t WHERE a = '" + name + "'"); // <- sql-injection
  for (Long id : ids) { repo.findById(id); } // <- orm-in-loop
} }
""",
    "a.php": """\
<?php
$db->query("SELECT * FROM t WHERE a = $name"); // <- sql-injection
foreach ($ids as $id) { User::findOrFail($id); } // <- orm-in-loop
""",
    "a.rb": """\
system("ls #{name}") # <- shell-injection
ids.each { |id| User.find_by(id: id) } # <- orm-in-loop
""",
    "a.c": "void f(char *b) { gets(b); } // <- unbounded-copy\n",
    "a.kt": "val a = 1 // HACK for now <- HACK\n",
}


def found(told):
    return set(re.findall(r"(?m)^([\w.]+):(\d+): ([\w-]+)", told))


def test_rules_find_what_is_marked_and_nothing_else(world):
    marked = set()
    for name, text in SAMPLES.items():
        world.write(name, text)
        for number, line in enumerate(text.split("\n"), 1):
            marked |= {(name, str(number), rule) for rule in re.findall(r"<- ([\w-]+)", line)}
    world.write("tests/test_a.py", "eval(name)\n")
    scans = (call("scan", mode=mode) for mode in ("vuln", "nplusone", "todo"))
    vuln, *others = results(world.agent(), *scans)
    assert found("\n".join([vuln, *others])) == marked
    assert "1 test file(s) left out" in vuln and "not covered: Kotlin (1)" in vuln


def test_secrets_are_named_and_never_shown(world):
    world.configure('permissions { deny = ["read(private/**)"] }')
    value = "q7Rk2Vx9Lm4Tz8Wb3Nc6Hy5Jd1Fg0Ps7Ue2A"
    for name in ("keys.yml", ".env", "private/keys.yml"):
        world.write(
            name,
            f"github: ghp_{value}\ndb: postgres://me:{value}@db/shop\napi_key: {value}\n"
            'password: "${PASSWORD}"\ntoken: "your-token-here"\ntoken = next_token\n'
            f"key: |\n  -----BEGIN RSA PRIVATE {'KEY'}-----\n  {value * 2}\n",
        )
    world.write("long.txt", "token=" * 50_000 + "://a" * 50_000 + "eyJ" * 50_000)
    [told] = results(world.agent(), call("scan", mode="secret"))
    assert told.split("\n")[1:-1] == [
        "keys.yml:1: GitHub token: [masked]",
        "keys.yml:9: private key: [masked]",
        "keys.yml:2: password in a URL: [masked]",
        "keys.yml:3: assigned secret: [masked]",
    ]
    assert told.endswith("protected ones such as .env, and history are not read.]")
