"""Each file of cases is recorded on real databases, which are all gone before the first replay."""

import shutil
from pathlib import Path

import pytest

from tests.integrations.proof import Proof
from tests.services.postgres import postgres

# The command imports an application in this way, so that its start-up reaches no database.
_IMPORT = """
from otel_replay._cli.sealing.gatekeeper import no_calls_at_import
with no_calls_at_import(otel_replay.load({trace!r}, file="tape.jsonl")):
    import agent
"""


@pytest.fixture(scope="session")
def proofs(tmp_path_factory):
    proofs, data = {}, tmp_path_factory.mktemp("data")
    with postgres() as server:
        parts = dict(each.split("=") for each in server.split())
        for file in Path(__file__).parent.glob("*_cases.py"):
            name = file.stem.removesuffix("_cases")
            proofs[name] = proof = Proof(tmp_path_factory.mktemp(name)).write(file.read_text())
            proof.env |= {"PG": "{user}@{host}:{port}/{dbname}".format_map(parts)}
            proof.env |= {"FOLDER": str(data)}
            proof.record_cases()
    shutil.rmtree(data)
    for proof in proofs.values():
        proof.env["DEBUG"] = "1"
        proof.importing = _IMPORT.format(trace=next(iter(proof.runs.values()))["trace"])
        proof.replay_cases()
    assert not data.exists()
    return proofs
