import pytest

from tests.integrations.frameworks.proof import SIGNER, Proof, run_example, without
from tests.support.servers import Server, fresh

pytestmark = pytest.mark.slow


def local_calls(request):
    """A model that uses each kind of local tool once."""
    text = {"type": "output_text", "text": fresh(), "annotations": []}
    click = {"type": "click", "x": 1, "y": 2, "button": "left"}
    patch = {"type": "create_file", "path": "a.txt", "diff": "+a"}
    output = [{"type": "message", "role": "assistant", "content": [text]}]
    if len(request.json["input"]) == 1:
        output = [
            {"type": "shell_call", "action": {"commands": ["ls"]}},
            {"type": "local_shell_call", "action": {"type": "exec", "command": ["pwd"], "env": {}}},
            {"type": "computer_call", "action": click, "pending_safety_checks": []},
            {"type": "apply_patch_call", "operation": patch},
            {"type": "custom_tool_call", "name": "raw", "input": "text"},
        ]
    common = {"status": "completed"}
    output = [item | common | {"id": fresh(), "call_id": fresh()} for item in output]
    return {"id": f"resp_{fresh()}", "object": "response", "output": output, **common}


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("agents"), "openai_agents_cases.py")
    return proof.prove(routes={"/local/responses": local_calls})


def test_recording_warns_of_nothing(proof):
    assert "otel-replay" not in proof.warnings


def test_parallel_tools_of_every_make(proof):
    assert proof.reproduced("parallel")[4].startswith("x ")
    assert proof.tools("parallel") == ["decorated", "lookup", "news", *["weather"] * 3]
    assert [event.name for event in proof.tape_of("parallel").events].count("decorated") == 1
    assert len(set(proof.reproduced("blocking"))) == 3


def test_shell_editor_computer_and_custom_tools(proof):
    outputs = proof.reproduced("local_tools")
    said = sorted(output.split()[0].rpartition(",")[2] for output in outputs)
    assert said == ["a.txt", "ls", "picture", "pwd", "text"]
    assert proof.tools("local_tools") == ["apply_patch", "computer", "local_shell", "raw", "shell"]


def test_errors_and_timeouts(proof):
    failed, invalid, late = proof.reproduced("handled_errors")
    assert failed.startswith("It failed: down") and "error" in invalid and "timed out" in late
    assert proof.reproduced("raised_error").startswith("UserError: Error running tool fatal: down")
    assert proof.reproduced("too_many_turns").startswith("MaxTurnsExceeded")


def test_results_and_events_are_compared_without_the_agents_caches_or_context(proof):
    assert proof.reproduced("whole_result").startswith("RunResult(")
    assert proof.reproduced("streamed")[-1].startswith("RunResultStreaming(")
    for case in ("whole_result", "raised_error", "too_many_turns"):
        assert SIGNER not in repr(proof.tape_of(case).outcome)


def test_structured_output(proof):
    assert proof.reproduced("structured")["degrees"] == 21


def test_an_agent_as_a_tool_and_a_handoff_are_replayed_call_by_call(proof):
    assert proof.reproduced("handoff")[::2] == ["expert", 6]
    assert proof.tools("handoff") == ["weather", "weather"]


def test_context_is_restored_and_its_secrets_stay_out(proof):
    cart, total, charges = proof.reproduced("context")
    assert (len(cart), total, charges) == (3, 3, 3)
    assert SIGNER not in proof.stored("context")


def test_a_change_that_is_not_restored_names_the_tool(proof):
    report = proof.reports["large_context"]
    assert report["status"] == "altered"
    assert "restock changed its 'len(context.catalogue)'" in report["changes"][0]


def test_approval(proof):
    assert proof.reproduced("approved") and proof.tools("approved") == ["refund"]


def test_the_cache_key_that_only_the_vendors_host_gets(proof):
    assert proof.reproduced("vendor_host")
    for call in proof.calls("vendor_host", "model"):
        assert call.request.url.startswith("https://api.openai.com/")
        assert b"agents-sdk:run:" in call.body.read()


def test_second_turn_from_a_session_that_is_not_here(proof):
    for case in ("second_turn", "second_turn_subclass"):
        assert [len(items) for items in proof.reproduced(case)[:2]] == [4, 8]
    assert len(proof.reproduced("second_turn_duck")) == 8


def test_an_edit_diverges_at_its_step_and_line(proof):
    # The second edit is met inside a tool, where the SDK turns an exception into text.
    with proof.edited(("It failed:", "Oh no:"), ("You know the sky.", "You know the sea.")):
        reports = proof.replay_cases("handled_errors", "handoff")
    for case, line in [("handled_errors", '"slow": {}'), ("handoff", "agent, script(*turns))")]:
        divergence = reports[case]["divergence"]
        assert divergence["step"] == proof.calls(case, "model")[1].step
        assert divergence["line"] == proof.line_of(line)


def test_trace_uploads_are_neither_recorded_nor_replayed(tmp_path):
    proof = Proof(tmp_path, "openai_agents_cases.py")
    cases = "whole_result", "streamed", "vendor_host"
    with Server() as backend:
        proof.edit("client = AsyncOpenAI(base_url=os", UPLOADING.format(backend.url))
        on = {"OPENAI_AGENTS_DISABLE_TRACING": "0"}
        proof.prove(*cases, env=on, before="")
        assert backend.requests
        backend.requests.clear()
        assert proof.command("whole_result", env=on).reproduced
        assert backend.requests == []
    assert "otel-replay" not in proof.warnings
    assert all(proof.reproduced(case) and not proof.calls(case, "http") for case in cases)


UPLOADING = """from agents.tracing.processors import default_exporter
default_exporter().endpoint = "{}/traces"
client = AsyncOpenAI(base_url=os"""


def test_a_version_that_cannot_be_hooked(app):
    without(
        app, "agents", "import agents.tool; del agents.tool._FailureHandlingFunctionToolInvoker"
    )


def test_example(app):
    run_example(app, "openai_agents")
