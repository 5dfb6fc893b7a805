"""The settings of config.acl, as types. A `dict` of records is a labelled block."""

from typing import Annotated, Literal, NamedTuple

from a3s_acp.hooks import HookEvent
from a3s_acp.shapes import AtLeast

Api = Literal["chat", "responses", "anthropic"]
Mode = Literal["plan", "default", "auto", "yolo"]  # from strictest to laxest
Effort = Literal["low", "medium", "high", "xhigh", "max", "ultracode"]
Count = Annotated[int, AtLeast(1)]
Price = Annotated[float, AtLeast(0)]


class Limit(NamedTuple):
    context: Count | None = None
    output: Count | None = None


class Prices(NamedTuple):
    """US dollars per million tokens."""

    input: Price = 0
    output: Price = 0
    cache_read: Price | None = None
    cache_write: Price | None = None


class Modalities(NamedTuple):
    input: list[str] = []
    output: list[str] = []


class ModelConfig(NamedTuple):
    name: str | None = None
    api: Api | None = None
    api_key: str | None = None
    base_url: str | None = None
    headers: dict[str, str] = {}
    session_id_header: str | None = None
    tool_call: bool = True
    reasoning: bool | None = None
    attachment: bool | None = None
    modalities: Modalities = Modalities()
    limit: Limit = Limit()
    cost: Prices | None = None


class ProviderConfig(NamedTuple):
    api: Api | None = None
    api_key: str | None = None
    base_url: str | None = None
    headers: dict[str, str] = {}
    session_id_header: str | None = None
    ca_file: str | None = None
    llama_file: str | None = None
    llama_hub: str | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    models: dict[str, ModelConfig] = {}


class Permissions(NamedTuple):
    mode: Mode = "default"
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


class HookConfig(NamedTuple):
    event: HookEvent  # the block's label
    command: str = ""
    match: str = "*"
    timeout: Annotated[float, AtLeast(0)] = 30
    on_error: Literal["ask", "allow"] = "ask"


class MemoryConfig(NamedTuple):
    recall_items: Annotated[int, AtLeast(0)] = 3
    llm_extraction: bool = True
    llm_extraction_max_items: Count = 5
    llm_extraction_max_input_chars: Count = 8000
    extraction_idle_secs: Annotated[float, AtLeast(0)] = 90
    headless_extraction: bool = False


class Settings(NamedTuple):
    default_model: str | None = None
    fast_model: str | None = None
    effort: Effort = "medium"
    providers: dict[str, ProviderConfig] = {}
    permissions: Permissions = Permissions()
    hooks: list[HookConfig] = []
    pass_env: list[str] = []
    max_tool_rounds: Count | None = None
    thinking_budget: Count | None = None
    llm_api_timeout_ms: Count = 300_000
    project_doc_max_bytes: Annotated[int, AtLeast(0)] = 32_768
    project_doc_fallback_filenames: list[str] = []
    user_instructions_dir: str | None = None
    sessions_dir: str | None = None
    flow_dir: str | None = None
    agent_dir: str | None = None
    mcp_dir: str | None = None
    skill_dir: str | None = None
    memory_dir: str | None = None
    memory: MemoryConfig = MemoryConfig()


ALIASES = {
    "api_timeout_ms": "llm_api_timeout_ms",
    "model_api_timeout_ms": "llm_api_timeout_ms",
    "global_instructions_dir": "user_instructions_dir",
    "context_tokens": "limit.context",
    "max_tokens": "limit.output",
}

# A3S settings that are valid in a file, but that nothing here reads.
UNUSED: dict[type, set[str]] = {
    Settings: {
        "agent_dirs",
        "auto_delegation",
        "auto_parallel",
        "auto_parallel_enabled",
        "document_parser",
        "max_parallel_tasks",
        "mcp_server",
        "mcp_servers",
        "os",
        "queue",
        "search",
        "skill_dirs",
        "skills",
        "storage_backend",
        "storage_url",
        "task_scheduler",
        "workspace_retrieval",
    },
    MemoryConfig: {
        "max_short_term",
        "max_working",
        "prune",
        "prune_interval_secs",
        "prune_policy",
        "relevance",
    },
    ModelConfig: {"family", "release_date", "temperature"},
}
