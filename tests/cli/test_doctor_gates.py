from types import SimpleNamespace

import pytest

from bot.app.adapters import Adapters
from bot.app.checks import Checks
from bot.core.model.gates import Gate, GateKind
from bot.sandbox.sandbox import Sandbox
from tests.support import kinds
from tests.support.aws import CLUSTER, HERE
from tests.support.roles import ungranted


def test_each_distinct_gate_is_read_once_and_only_a_broken_one_fails(tmp_path, monkeypatch):
    gates = [Gate(GateKind.ALARM, name) for name in ("firing", "missing", "denied")]
    gates += [Gate(GateKind.PROMETHEUS, query) for query in ("ALERTS", "up{")]
    pools = [
        SimpleNamespace(name=name, location=location, rollout=SimpleNamespace(gates=gates))
        for name, location in (("web", HERE), ("api", CLUSTER))
    ]
    with Sandbox(tmp_path) as sandbox:
        for name, value in sandbox.environment().items():
            monkeypatch.setenv(name, value)
        sandbox.aws.set_alarm("firing", "ALARM")
        sandbox.faults.inject(403, "aws", target="denied")
        sandbox.prometheus.invalid.add("up{")
        results = list(Checks(Adapters(sandbox.clock), SimpleNamespace(pools=pools)).gates())

    assert [each.subject for each in results] == [f"gate {gate.target} of web, api" for gate in gates]
    assert [each.status for each in results] == ["ok", "FAILED", "FAILED", "ok", "FAILED"]
    said = ("shut now: alarm firing", "Create it", "aws-read.json", "It is open", "isn't valid")
    assert [each.text for each, words in zip(results, said, strict=True) if words not in each.text] == []
    assert ungranted(sandbox) == set()


@pytest.mark.sweep
def test_doctor_reads_the_gates_of_the_specs(rig, run):
    rig.adopt(
        kinds.ASG, bind=False, rollout={"gates": [{"cloudWatchAlarm": "shop"}, {"prometheus": "ALERTS"}]}
    )

    done = run("doctor", rig.person.folder)

    assert done.code == 1
    assert "FAILED     gate shop of web: CloudWatch shows no" in done.out
    assert "ok         gate ALERTS of web: It is open." in done.out
