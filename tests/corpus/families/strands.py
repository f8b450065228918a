from tests.corpus.family import Family

FAMILY = Family(
    "Strands",
    ["strands-agents[openai]", "strands-agents-tools"],
    "strands",
    "Parallel and streaming tools that write state, built-in tools, an agent as a tool, a graph, "
    "an interrupt, sessions in files, an agent that keeps its history",
    env={"BYPASS_TOOL_CONSENT": "true"},
    arguments={
        "current_time": {},
        "file_write": {"path": "letter.txt", "content": "Dear Ann"},
    },
    not_tools=["writer"],
)
