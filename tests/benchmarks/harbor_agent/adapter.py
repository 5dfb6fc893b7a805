"""The agent that `harbor run --agent benchmarks.harbor_agent.adapter:A3s` loads."""

import json
import shlex
from pathlib import Path

from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import ExecResult
from harbor.models.agent.context import ModelUsage
from harbor.models.model_api_format import ModelApiFormat
from pydantic import Field, field_validator

from benchmarks.spending import spending

_ROOT = "/installed-agent"
_KEY = "A3S_MODEL_API_KEY"
_APIS = {
    ModelApiFormat.OPENAI_CHAT_COMPLETIONS: "chat",
    ModelApiFormat.OPENAI_RESPONSES: "responses",
    ModelApiFormat.ANTHROPIC_MESSAGES: "anthropic",
}
# uv brings a Python if the image has none that is new enough. The task's own stays as it is.
_INSTALL = f"""set -e
export PATH="$PATH:{_ROOT}/uv" UV_PYTHON_INSTALL_DIR={_ROOT}/python
command -v uv || curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL={_ROOT}/uv sh
uv venv --quiet --python '>=3.11' {_ROOT}/venv
uv pip install --quiet --compile-bytecode --python {_ROOT}/venv """


class A3sOptions(InstalledAgentOptions):
    source: str = Field(description="A wheel of a3s on this machine, or a git+ URL.")
    max_cost: float | None = Field(default=None, description="US dollars for each task.")
    max_rounds: int | None = Field(default=None, description="Tool rounds for each task.")

    @field_validator("source")
    @classmethod
    def _is_no_bare_name(cls, source):
        if source.startswith("git+") or (source.endswith(".whl") and Path(source).is_file()):
            return source
        raise ValueError("name a wheel that exists or a git+ URL; a3s on PyPI is another project")

    @field_validator("version")
    @classmethod
    def _follows_the_source(cls, version):
        if version is not None:
            raise ValueError("the source decides the version, as in git+URL@TAG")

    @field_validator("config")
    @classmethod
    def _is_a_file(cls, config):
        if isinstance(config, dict):
            raise ValueError("give the path of a config.acl")
        return config


class A3s(BaseInstalledAgent):
    options_model = A3sOptions
    capabilities = AgentCapabilities(
        base_url=True,
        mcp_servers=True,
        native_config=True,
        native_web_tools=True,
        reasoning_effort=True,
        skills=True,
    )
    MODEL_CONNECTION = ModelConnectionSpec(
        supported_api_formats=list(_APIS),
        api_key_destination_names={"default": _KEY},
        base_url_destination_names={"default": None},
    )

    @staticmethod
    def name():
        return "a3s"

    def get_version_command(self):
        return f"{_ROOT}/venv/bin/a3s --version"

    def parse_version(self, stdout):
        return stdout.split()[-1]

    async def install(self, environment):
        source = self.options.source
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        if not source.startswith("git+"):
            wheel = Path(source)
            await environment.upload_file(wheel, source := f"{_ROOT}/{wheel.name}")
        await self.exec_as_root(environment, _INSTALL + shlex.quote(source), cwd=_ROOT)

    async def configure(self, environment):
        await environment.upload_file(Path(__file__).with_name("turn.py"), f"{_ROOT}/turn.py")
        owner = shlex.quote(str(environment.default_user or "root"))
        home = f"mkdir -p {_ROOT}/home/.a3s && chown -R {owner} {_ROOT}/home"
        await self.exec_as_root(environment, home)

    async def run(self, instruction, environment, context):
        job = {
            "prompt": self.render_instruction(instruction),
            "servers": [_for_acp(server) for server in self.mcp_servers],
            "options": {
                "config": f"{_ROOT}/config.acl",
                "home": f"{_ROOT}/home",
                "mode": "yolo",  # the container is the sandbox
                "model": self.model_name,
                "effort": self.options.reasoning_effort,
                "max_cost": self.options.max_cost,
                "max_rounds": self.options.max_rounds,
            },
        }
        for name, text in {"job.json": json.dumps(job), "config.acl": self._config_text()}.items():
            where = {"remote_path": f"{_ROOT}/{name}", "filename": name}
            await self._upload_config_text(environment, content=text, **where)
        logs = self.environment_logs_dir
        env = {"A3S_SESSIONS_DIR": f"{logs}/sessions"}
        if key := self.model_connection.api_key:
            env[_KEY] = key
        turn = f"{_ROOT}/venv/bin/python -I {_ROOT}/turn.py {_ROOT}/job.json {logs}/events.jsonl"
        command = f"{{ setsid {turn} </dev/null 2>>{logs}/stderr.txt & }} | cat"
        done = await self.exec_as_agent(environment, command, env=env)
        results = [line for line in (done.stdout or "").split("\n") if line.startswith("{")]
        error = json.loads(results[-1]).get("error") if results else "a3s stopped: see stderr.txt"
        if error:
            raise self._classify_exec_error(command, ExecResult(stderr=error, return_code=1))

    def _config_text(self):
        parts = [self.config_source.read_text("utf-8-sig") if self.config_source else self._model()]
        if self.skills_dir:
            parts.append(f"skill_dirs = [{json.dumps(self.skills_dir)}]")
        if self.options.disable_web_search:
            parts.append('permissions { deny = ["web_*", "browser"] }')
        return "\n".join(parts)

    def _model(self):
        provider, _, model = (self.model_name or "").partition("/")
        if not model:
            raise ValueError("Give --model PROVIDER/MODEL, or --ak config=FILE.")
        connection = self.model_connection
        given = {"base_url": connection.execution_base_url}
        given["api"] = _APIS.get(connection.model_api_format)
        lines = [f"{name} = {json.dumps(value)}" for name, value in given.items() if value]
        lines += [f'api_key = env("{_KEY}")', f"models {json.dumps(model)} {{}}"]
        return "\n".join([f"providers {json.dumps(provider)} {{", *lines, "}"])

    def populate_context_post_run(self, context):
        """From the sessions' logs, which also hold what a turn that ran out of time has spent."""
        by_model = {}
        for spend in spending(self.logs_dir / "sessions"):
            usage = by_model.setdefault(spend["model"], ModelUsage(cost_usd=0))
            usage.n_input_tokens += spend["input"]
            usage.n_output_tokens += spend["output"]
            usage.n_cache_tokens += spend.get("cache_read", 0)
            usage.cost_usd = _total([usage.cost_usd, spend.get("cost")])
        if by_model:
            context.model_usage = by_model
            for name in ModelUsage.model_fields:
                setattr(context, name, _total([getattr(each, name) for each in by_model.values()]))


def _total(amounts):
    return None if None in amounts else sum(amounts)


def _for_acp(server):
    if server.transport == "stdio":
        return {"name": server.name, "command": server.command, "args": server.args, "env": []}
    kind = "sse" if server.transport == "sse" else "http"
    return {"type": kind, "name": server.name, "url": server.url, "headers": []}
