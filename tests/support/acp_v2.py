"""A session under ACP version 2, and what a client would show of it."""

from base64 import b64decode

HELLO = {"protocolVersion": 2, "info": {"name": "tests", "version": "1"}}
FROM_START = {"type": "start"}


class AgentV2:
    def __init__(self, world, *flags, capabilities=None, resume=None, **options):
        self.model, self.client = world.model, world.server(*flags, **options)
        self.client.request("initialize", {**HELLO, "capabilities": capabilities or {}})
        self.session = resume or self.client.new_session()
        self.resumed = self.resume() if resume else None

    def send(self, method, **params):
        return self.client.send(method, {"sessionId": self.session, **params})

    def request(self, method, **params):
        return self.client.wait(self.send(method, **params))

    def resume(self, **params):
        return self.request("session/resume", cwd=self.client.cwd, **params)

    def submit(self, text, **params):
        return self.send("session/prompt", prompt=[{"type": "text", "text": text}], **params)

    def message_id(self, request):
        return self.client.wait(request).result["messageId"]

    def turn(self, text, *script, **params):
        """The session's updates from the prompt until it is idle."""
        self.model.play(script)
        first, ended = len(self.updates()), len(self.endings())
        self.client.wait(self.submit(text, **params))
        self.wait_for_endings(ended + 1)
        return self.updates()[first:]

    def updates(self, session=None):
        return [u.data for u in self.client.updates if u.session == (session or self.session)]

    def endings(self):
        return [state for state in states(self.updates()) if state.startswith("idle ")]

    def wait_for_endings(self, count):
        self.client.wait_until(lambda: len(self.endings()) >= count)
        return self.endings()

    def see(self, text):
        self.client.wait_until(lambda: text in str(shown(self.updates())))


def of_kind(updates, kind):
    return [update for update in updates if update["sessionUpdate"] == kind]


def states(updates):
    return [
        f"{each['state']} {each.get('stopReason', '')}".strip()
        for each in of_kind(updates, "state_update")
    ]


def shown(updates):
    """Messages, calls and terminals by id, in order, with every patch and chunk applied."""
    items = {}
    for update in updates:
        kind = update["sessionUpdate"]
        if "messageId" in update:
            chunk = kind.endswith("_chunk")
            item = items.setdefault(update["messageId"], {"kind": kind.removesuffix("_chunk")})
            blocks = [update["content"]] if chunk else update["content"]
            item["text"] = item.get("text", "") * chunk + "".join(b["text"] for b in blocks)
        elif "terminalId" in update:
            item = items.setdefault(f"terminal {update['terminalId']}", {"kind": "terminal"})
            item |= {key: update[key] for key in ("command", "exitStatus") if key in update}
            if "output" in update:
                item["text"] = b64decode(update["output"]["data"]).decode()
            item["text"] += b64decode(update.get("data", "")).decode()
        elif "toolCallId" in update:
            items.setdefault(update["toolCallId"], {}).update(update, kind="call")
    return items


def texts(updates, kind):
    return [item["text"] for item in shown(updates).values() if item["kind"] == kind]


def calls_in(updates):
    return [item for item in shown(updates).values() if item["kind"] == "call"]
