from cas_sdk import Call, Output, project, tool


@tool("count_words")
def count_words(call: Call) -> Output:
    words = len(project.read(call.args["path"]).content.split())
    return Output(f"{words} words", data={"words": words})
