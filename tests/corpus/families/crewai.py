from tests.corpus.family import Family

FAMILY = Family(
    "CrewAI",
    ["crewai"],
    "crewai",
    "Parallel tools, delegation, a flow with saved state, memory and its tools, knowledge, "
    "the tool cache",
    env={"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_DISABLE_VERSION_CHECK": "true"}
    | {"CREWAI_TRACING_ENABLED": "false", "ANONYMIZED_TELEMETRY": "false"},
    arguments={
        "delegate_work_to_coworker": {"task": "Write.", "context": "None.", "coworker": "Writer"},
        "ask_question_to_coworker": None,
        "opening_hours": {},
    },
    not_tools=["delegate_work_to_coworker", "opening_hours"],
)
