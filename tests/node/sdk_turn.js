// One turn through the official SDK, approving everything. Prints what it saw, as JSON.
// Usage: node sdk_turn.js VERSION COMMAND...
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

const [version, command, ...flags] = process.argv.slice(2);
const v2 = version === "2";
const acp = await import(`@agentclientprotocol/sdk${v2 ? "/experimental/v2" : ""}`);
const server = spawn(command, flags, { stdio: ["pipe", "pipe", "inherit"] });
const stream = acp.ndJsonStream(Writable.toWeb(server.stdin), Readable.toWeb(server.stdout));

const seen = { updates: [], asked: [] };
let end;
const idle = new Promise((resolve) => (end = resolve));

await acp
  .client({ name: "tests" })
  .onNotification("session/update", ({ params: { update } }) => {
    seen.updates.push(update);
    if (update.state === "idle") end(update);
  })
  .onRequest("session/request_permission", ({ params }) => {
    seen.asked.push(params);
    const { optionId } = params.options.find((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(stream, async (agent) => {
    const hello = v2 ? { info: { name: "tests", version: "1" } } : {};
    const agreed = await agent.request("initialize", { protocolVersion: +version, ...hello });
    const where = { cwd: process.cwd(), mcpServers: [] };
    const { sessionId } = await agent.request("session/new", where);
    const prompt = [{ type: "text", text: "Go" }];
    const reply = await agent.request("session/prompt", { sessionId, prompt });
    seen.version = agreed.protocolVersion;
    seen.stopReason = (v2 ? await idle : reply).stopReason;
  });
server.stdin.end();
console.log(JSON.stringify(seen));
