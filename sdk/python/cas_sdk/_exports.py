"""The module that componentize-py builds. It has a class for each role in the manifest."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world import exports

from . import _failures, _host, _preload  # noqa: F401
from ._shapes import check, hints
from .errors import Error

_ROLES = ("Command", "Intent", "Provider", "Runner", "Script", "Tool")
# The WIT gives these no way to fail, so an exception has to stop the instance.
_INFALLIBLE = ("propose", "name_tab", "recognise")


def _guard(name: str, method: Callable[..., object], returns: object) -> Callable[..., object]:
    def guarded(_: object, *args: object) -> object:
        _host.connected = True
        try:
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


def _implementation(app: object, role: str) -> Any:
    if hasattr(app, role):
        return getattr(app, role)()
    # The bindings of each exist only in a plugin with that role.
    if role == "Command":
        from ._dispatch import Command

        return Command()
    if role == "Tool":
        from ._dispatch_tools import Tool

        return Tool()
    raise Error(f"plugin.toml has the role `{role.lower()}`, and app.py has no class {role}")


def _export(app: object, role: str) -> type:
    protocol, implementation = getattr(exports, role), _implementation(app, role)
    methods = {
        name: _guard(name, getattr(implementation, name), hints(getattr(protocol, name))["return"])
        for name in protocol.__abstractmethods__
    }
    return type(role, (), methods)


_app = importlib.import_module("app")
globals().update({role: _export(_app, role) for role in _ROLES if hasattr(exports, role)})
