from cas_sdk import Error, Invocation, command, workspaces


@command("my-plugin")
def upper_case(invocation: Invocation) -> str:
    if invocation.text:
        return invocation.text.upper()
    tab = workspaces.active()
    if tab is None:
        raise Error("no tab is open", kind="invalid")
    return workspaces.read(tab.id).upper()
