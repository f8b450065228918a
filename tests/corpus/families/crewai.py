from tests.corpus.family import Family

FAMILY = Family(
    "CrewAI",
    ["crewai[chromadb,litellm]", "crewai-tools"],
    "crewai",
    "Parallel tools, a built-in tool, delegation, a flow with saved state, memory, knowledge, "
    "the tool cache",
    env={"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_DISABLE_VERSION_CHECK": "true"}
    | {"CREWAI_TRACING_ENABLED": "false", "ANONYMIZED_TELEMETRY": "false"}
    | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
    arguments={
        "file_writer_tool": {"filename": "letter.txt", "content": "Dear Ann", "overwrite": True},
        "delegate_work_to_coworker": {"task": "Write.", "context": "None.", "coworker": "Writer"},
        "ask_question_to_coworker": None,
        "opening_hours": {},
    },
    not_tools=["delegate_work_to_coworker", "opening_hours"],
)
