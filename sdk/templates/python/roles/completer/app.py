from cas_sdk import Completion, Error, Invocation, command, completer

GREETINGS = {"english": "Hello", "finnish": "Hei", "french": "Bonjour"}


@command("my-plugin")
def greet(invocation: Invocation) -> str:
    if invocation.text not in GREETINGS:
        raise Error(f"name one of {', '.join(GREETINGS)}", kind="invalid")
    return GREETINGS[invocation.text]


@completer("my-plugin")
def languages(typed: str) -> list[Completion]:
    return [Completion(name, hello) for name, hello in GREETINGS.items() if name.startswith(typed)]
