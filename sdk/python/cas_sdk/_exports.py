"""The module that componentize-py builds. It has a class for each role in the manifest."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world import exports

from . import _failures, _host, _loader, _preload  # noqa: F401
from ._shapes import check, hints
from .errors import Error

_ROLES = (
    *("Advisor", "Channel", "Command", "Completer", "Hook"),
    *("Intent", "Provider", "Runner", "Script", "Tool"),
)
# The modules that fill a role with the functions that have its decorator.
_DISPATCHERS = {
    "Command": "._dispatch",
    "Completer": "._dispatch_completers",
    "Hook": "._dispatch_hooks",
    "Tool": "._dispatch_tools",
}
# The WIT gives these no way to fail, so an exception has to stop the instance.
_INFALLIBLE = ("propose", "name_tab", "recognise")


def _guard(role: str, name: str, returns: object) -> Callable[..., object]:
    def guarded(_: object, *args: object) -> object:
        try:
            method = _method(role, name)
            _host.connected = True
            result = method(*args)
            check(result, returns, f"the result of {name}")
            return result
        except BaseException as exception:
            if name in _INFALLIBLE:
                raise
            error = _failures.to_wit(exception)
        finally:
            for stream in (sys.stdout, sys.stderr):
                if not stream.closed:
                    stream.flush()
        raise Err(error)

    return guarded


def _implementation(app: object, role: str) -> object:
    if hasattr(app, role):
        return getattr(app, role)()
    if role in _dispatchers:
        return _dispatchers[role]()
    raise Error(f"plugin.toml has the role `{role.lower()}`, and app.py has no class {role}")


@functools.cache
def _load() -> dict[str, object] | BaseException:
    """Runs app.py once. A failure is kept, because a second run would register functions twice."""
    try:
        if _loader.IS_USED:
            _loader.install()
        app = importlib.import_module("app")
        return {role: _implementation(app, role) for role in _roles}
    except BaseException as exception:
        return exception


def _method(role: str, name: str) -> Any:
    loaded = _load()
    if isinstance(loaded, BaseException):
        raise loaded
    return getattr(loaded[role], name)


def _export(role: str) -> type:
    protocol, methods = getattr(exports, role), {}
    for name in protocol.__abstractmethods__:
        if not _loader.IS_USED:
            # This runs app.py now, so that it becomes a part of the snapshot.
            _method(role, name)
        methods[name] = _guard(role, name, hints(getattr(protocol, name))["return"])
    return type(role, (), methods)


_roles = [role for role in _ROLES if hasattr(exports, role)]
# A dispatcher's bindings exist only in a plugin with its role.
_dispatchers = {
    role: getattr(importlib.import_module(module, __package__), role)
    for role, module in _DISPATCHERS.items()
    if role in _roles
}
if _loader.IS_USED:
    _loader.bundle_imports()
globals().update({role: _export(role) for role in _roles})
