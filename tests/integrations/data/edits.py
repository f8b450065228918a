import copy


def failures_after(proof, edits):
    """Make all the edits, each a case and two texts, and give what each case's replay says."""
    proof, file = copy.copy(proof), proof.folder / "agent.py"
    source = file.read_text()
    proof.runs = {case: proof.runs[case] for case, *_ in edits}
    try:
        for _, old, new, *_ in edits:
            proof.edit(old, new)
        proof.replay_cases()
    finally:
        proof.edit(file.read_text(), source)
    return {case: each.get("failure", "It reproduced.") for case, each in proof.outcomes.items()}
