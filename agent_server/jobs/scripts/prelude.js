// Gives a script its `ctx`. It returns the function by which worker.py drives the script.
// A script can tamper with all of this, so the server checks every call itself.
((linesAbove) => {
  "use strict";
  const { parse, stringify } = JSON;
  const MOST_WAITING = 1024;
  const MOST_LOGGED = 4000;
  const waiting = new Map();
  let calls = [], lastId = 0, log = "", end, named;

  const tool = (name, args = {}) =>
    new Promise((resolve, reject) => {
      if (waiting.size >= MOST_WAITING) throw new Error("Too many calls are waiting at once.");
      calls.push({ id: ++lastId, name: String(name), arguments: stringify(args) ?? "null" });
      waiting.set(lastId, { resolve, reject });
    });
  const output = async (name, args) => (await tool(name, args)).output;
  const asObject = (key, given) => (typeof given === "string" ? { [key]: given } : given);

  const ctx = {
    tool,
    tools: new Proxy({}, {
      get: (_, name) => (name === "then" ? undefined : (args) => tool(name, args)),
    }),
    read: (path, options) => tool("read", { file_path: path, ...options }),
    git: (args) => tool("git", asObject("command", args)),
    webSearch: (args) => tool("web_search", asObject("query", args)),
    verify: (args) => tool("bash", asObject("command", args)),
    readFile: (path, options) => output("read", { file_path: path, ...options }),
    grep: (pattern, options) => output("grep", { pattern, ...options }),
    glob: (pattern, options) => output("glob", { pattern, ...options }),
    ls: (path) => output("ls", { path }),
    bash: (command) => output("bash", asObject("command", command)),
    async readText(path) {
      const { output, exitCode, metadata } = await ctx.read(path, { limit: 100000 });
      if (exitCode) throw new Error(output);
      if (!metadata.whole) throw new Error(`${path} is not text that one read can hold.`);
      const numbered = output.split("\n").filter((line) => /^\d+\|/.test(line));
      return numbered.map((line) => line.slice(line.indexOf("|") + 1) + "\n").join("");
    },
  };

  function describe(value) {
    if (typeof value !== "object") return String(value);
    try {
      if (!(value instanceof Error)) return stringify(value);
      const lines = [...value.stack.matchAll(/<input>:(\d+)/g)].map((place) => place[1]);
      const line = lines.find((number) => number <= linesAbove);
      return `${value}${line ? ` (line ${line})` : ""}`;
    } catch {
      return "[a value that cannot be shown]";
    }
  }

  function print(...values) {
    log = `${log}${values.map(describe).join(" ")}\n`.slice(-MOST_LOGGED);
  }

  function refuse() {
    throw new EvalError("A script cannot make code from text.");
  }

  // Or these would be saved as {}.
  function plain(_, value) {
    if (value instanceof Promise) throw new TypeError("The result holds a promise. Await it.");
    if (value instanceof Error) return String(value);
    if (value instanceof Set) return [...value];
    return value instanceof Map ? Object.fromEntries(value) : value;
  }

  // The outputs are taken from the history, so that the heap holds them only once.
  function withHistory(inputs, history) {
    const done = history.map(({ event }) => event).filter(({ type }) => type === "step_completed");
    const step_outputs = Object.fromEntries(done.map((event) => [event.step_id, event.output]));
    return { ...inputs, history, step_outputs };
  }

  async function start(inputs) {
    try {
      const run = (await import("<input>")).default ?? named;
      if (typeof run !== "function") throw "The script must define function run(ctx, inputs).";
      end = { value: stringify(await run(ctx, inputs), plain) ?? "null" };
    } catch (error) {
      end = { error: describe(error) ?? "undefined" };
    }
  }

  refuse.prototype = Function.prototype;
  for (const kind of [function () {}, async function () {}, function* () {}, async function* () {}]) {
    Object.defineProperty(Object.getPrototypeOf(kind), "constructor", { value: refuse });
  }
  Object.assign(globalThis, {
    eval: refuse,
    Function: refuse,
    console: { log: print, info: print, warn: print, error: print, debug: print },
    __found: (run) => (named = run),
  });

  // With a message from the server, acts on it. Without, says what has happened since.
  return (line) => {
    if (line === undefined) return stringify({ calls: calls.splice(0), log, ...end });
    const { inputs, history, id, value, error } = parse(line);
    if (id === undefined) return void start(history ? withHistory(inputs, history) : inputs);
    const { resolve, reject } = waiting.get(id);
    waiting.delete(id);
    error === undefined ? resolve(value) : reject(new Error(error));
  };
});
