"""The models that a session can use, each with all that a request to it needs."""

import os
import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from agent_server import masking
from agent_server.config.merged import Config
from agent_server.config.os_sign_in import Site
from agent_server.config.schema import Api, Limit, ModelConfig, Prices, ProviderConfig
from agent_server.errors import BadConfig, NoModel
from agent_server.facts.types import Call
from agent_server.models import providers
from agent_server.models.accounts import ACCOUNTS, Account
from agent_server.models.providers import KNOWN, KnownProvider

OS_PROVIDER = "os"
DEFAULT_WINDOW = 128_000
_LOCAL_WINDOW = 32_768
_NOT_STARTED = "http://127.0.0.1"
PATHS: dict[Api, str] = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "anthropic": "/messages",
}
NO_MODEL = (
    "No model is set up. Export ANTHROPIC_API_KEY or OPENAI_API_KEY, start Ollama or "
    "llama-server, or run `a3s code` to be guided."
)


class MissingKey(BadConfig):
    """The file is valid, but cannot be used in this environment."""


class Model(NamedTuple):
    name: str  # provider/id
    id: str
    api: Api
    vendor: str
    base_url: str  # to which the API's path is appended
    api_key: str | None
    headers: dict[str, str]
    session_id_header: str | None
    ca_file: str | None
    max_tokens_field: str
    limit: Limit
    prices: Prices | None
    tools: bool
    images: bool
    reasoning: bool | None  # None if the config does not say
    stall_seconds: float
    launch: tuple[str, ...]  # for llama-server, if we are to run that
    account: Account | None = None
    # For an account's model, once a session has it ready: stands in for the HTTP request.
    carrier: Callable[..., Awaitable[tuple[list[Call], Any]]] | None = None
    # Learned from the endpoint:
    adaptive_thinking: bool = False
    efforts: tuple[str, ...] = ("low", "medium", "high", "xhigh", "max")
    omit: frozenset[str] = frozenset()

    @property
    def window(self) -> int:
        return self.limit.context or DEFAULT_WINDOW


class Catalog(NamedTuple):
    config: Config
    providers: dict[str, ProviderConfig]
    found_in: str | None = None  # where they came from, if not from the config

    @property
    def names(self) -> list[str]:
        return [f"{name}/{model}" for name, p in self.providers.items() for model in p.models]

    @property
    def default_name(self) -> str | None:
        return self.config.settings.default_model or next(iter(self.names), None)

    def declared(self, name: str) -> ModelConfig:
        provider, _, model_id = name.partition("/")
        return self.providers.get(provider, ProviderConfig()).models.get(model_id, ModelConfig())

    def account_of(self, name: str) -> Account | None:
        """For a provider or a model. A block with an endpoint takes the name for itself."""
        provider = name.partition("/")[0]
        block = self.providers.get(provider, ProviderConfig())
        has_endpoint = block.base_url or any(each.base_url for each in block.models.values())
        return None if has_endpoint else ACCOUNTS.get(provider)

    def is_from_os(self, name: str) -> bool:
        """A provider of that name takes it for itself."""
        return name.startswith(f"{OS_PROVIDER}/") and OS_PROVIDER not in self.providers

    def takes_any_model(self, provider: str) -> bool:
        return bool(self.found_in) or not self.providers[provider].models

    def require_provider(self) -> None:
        if not self.providers:
            untrusted = self.config.untrusted
            held_back = untrusted and "providers" in untrusted.wants
            gateway = ' For a model of A3S OS, sign in and set default_model = "os/ID".'
            usual = NO_MODEL + gateway * bool(self.config.settings.os)
            raise NoModel(f"No model is set up. {untrusted}" if held_back else usual)

    def resolve(self, name: str | None = None) -> Model:
        """The named model, or the default one."""
        name = name or self.default_name
        if name and (account := self.account_of(name)):
            return self._account_model(name, account)
        if name and self.is_from_os(name):
            site = Site.at(self.config.settings.os, self.config.places)
            key, url = site.required().access_token, f"{site.origin}/api/v1/llm"
            gateway = ProviderConfig("chat", key, url)
            return Catalog(self.config, {OS_PROVIDER: gateway}).resolve(name)
        self.require_provider()
        if name is None:
            raise BadConfig(
                'No model is named. Set default_model = "provider/model" in config.acl.'
            )
        provider_name, _, model_id = name.partition("/")
        provider = self.providers.get(provider_name)
        if provider and model_id in provider.models:
            return self._model(provider_name, model_id, provider.models[model_id])
        if provider and model_id and self.takes_any_model(provider_name):
            return self._model(provider_name, model_id, ModelConfig())
        declared = ", ".join(self.names[:20]) or "none"
        raise BadConfig(
            f"The model {name} is not declared. Declared, as provider/model: {declared}."
        )

    def undeclared(self, name: str) -> Model:
        """Any model of a declared or well-known provider, such as one for embeddings."""
        provider, _, model_id = name.partition("/")
        catalog = self._replace(providers={provider: ProviderConfig()} | self.providers)
        return catalog._model(provider, model_id, self.declared(name))

    def _account_model(self, name: str, account: Account) -> Model:
        provider, _, model_id = name.partition("/")
        if not re.fullmatch(r"\w[\w.:\[\]-]{0,99}", model_id):
            raise BadConfig(f"Name a model, such as {provider}/{account.models[0]}.")
        own = self.declared(name)
        return Model(
            name=name,
            id=model_id,
            api=account.api,
            vendor=provider,
            base_url="",
            api_key=None,
            headers={},
            session_id_header=None,
            ca_file=None,
            max_tokens_field="",
            limit=own.limit,
            prices=own.cost,
            tools=True,
            images=own.attachment is not False,
            reasoning=True,
            stall_seconds=self.config.settings.llm_api_timeout_ms / 1000,
            launch=(),
            account=account,
        )

    def _launch(self, provider: ProviderConfig, own: ModelConfig) -> tuple[str, ...]:
        window = "--ctx-size", str(own.limit.context or _LOCAL_WINDOW)
        if provider.llama_file:
            return "--model", str(self.config.places.expand(provider.llama_file)), *window
        return ("--hf-repo", provider.llama_hub, *window) if provider.llama_hub else ()

    def _model(self, provider_name: str, model_id: str, own: ModelConfig) -> Model:
        provider = self.providers[provider_name]
        known = KNOWN.get(providers.by_name(provider_name))
        key, headers = own.api_key or provider.api_key, provider.headers | own.headers
        url = (own.base_url or provider.base_url or "").strip().rstrip("/")
        launch = self._launch(provider, own)
        url = _NOT_STARTED if launch else url
        if known and not url:
            url = known.base_url if key else _url_for_variable(known)
        url = url or providers.local_servers().get(provider_name, "")
        host = _host(url, provider_name)
        vendor = providers.vendor(provider_name, host)
        official = known if known and host == urlsplit(known.base_url).hostname else None
        facts = official.facts if official and official.model == model_id else own
        if known and not urlsplit(url).path and (official or vendor == "glm"):
            url += urlsplit(known.base_url).path
        if known and not key and not any(map(masking.SECRET_NAME.search, headers)):
            # The environment's key goes only to the endpoint that the environment has it for.
            if urlsplit(url)[:2] == urlsplit(_url_for_variable(known))[:2]:
                key = _variable(known.key_variable) or None
            if official and not key:
                raise MissingKey(
                    f'Provider "{provider_name}" has no key. Set its api_key in config.acl, '
                    f"or export {known.key_variable}."
                )
        if not all(
            text.isascii() and text.isprintable() for text in (key or "", *headers.values())
        ):
            raise BadConfig(f'Provider "{provider_name}" has a stray character in a key or header.')
        api = own.api or provider.api or _default_api(provider_name, host, url)
        ca_file = provider.ca_file and str(self.config.places.expand(provider.ca_file))
        return Model(
            name=f"{provider_name}/{model_id}",
            id=model_id,
            api=api,
            vendor=vendor,
            base_url=_base_url(url, api),
            api_key=key and key.strip(),
            headers=headers,
            session_id_header=own.session_id_header or provider.session_id_header,
            ca_file=ca_file,
            max_tokens_field=provider.max_tokens_field
            or ("max_completion_tokens" if vendor == "openai" else "max_tokens"),
            limit=Limit(*(a or b for a, b in zip(own.limit, facts.limit, strict=True))),
            prices=own.cost or facts.cost,
            tools=own.tool_call,
            images="image" in own.modalities.input
            or (own.attachment is not False and not own.modalities.input),
            reasoning=facts.reasoning if own.reasoning is None else own.reasoning,
            launch=launch,
            stall_seconds=self.config.settings.llm_api_timeout_ms / 1000,
        )


def offline_catalog(config: Config) -> Catalog:
    """The config's providers or, if it has none, those whose keys are in the environment."""
    keyed = {
        name: ProviderConfig(
            api_key=key,
            base_url=_variable(known.url_variable) or None,
            models={known.model: known.facts},
        )
        for name, known in KNOWN.items()
        if (key := _variable(known.key_variable))
    }
    remember_keys_in_environment()
    if config.settings.providers or not keyed:
        return Catalog(config, config.settings.providers)
    return Catalog(config, keyed, ", ".join(KNOWN[name].key_variable for name in keyed))


def remember_keys_in_environment() -> None:
    for known in KNOWN.values():
        masking.remember(_variable(known.key_variable))


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _url_for_variable(known: KnownProvider) -> str:
    return _variable(known.url_variable).rstrip("/") or known.base_url


def _host(url: str, provider_name: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.query or parts.fragment:
            raise BadConfig(
                f'The base_url of provider "{provider_name}" cannot have a ? or # part.'
            )
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise BadConfig(f'Provider "{provider_name}" needs a base_url such as "https://host/v1".')


def _default_api(provider_name: str, host: str, url: str) -> Api:
    for api, path in PATHS.items():
        if url.endswith(path):
            return api
    if providers.by_name(provider_name) == "anthropic" or host == "api.anthropic.com":
        return "anthropic"
    return "responses" if host == "api.openai.com" else "chat"


def _base_url(url: str, api: Api) -> str:
    if url.endswith(PATHS[api]):
        return url.removesuffix(PATHS[api])
    path = urlsplit(url).path
    if api == "anthropic":
        return url.removesuffix("/v1") + "/v1"
    return url if "/api/" in path or re.search(r"/v\d\w*(/|$)", path) else url + "/v1"
