"""Pools that inherit nearly everything, through whole passes."""

import pytest

from bot import api
from tests.support.kinds import ASG
from tests.support.rig import dump, pool_in
from tests.support.spec_files import defaults, pool


@pytest.mark.sweep
def test_inherited_values_are_planned_selected_and_overridden_locally(rig):
    def common(**more):
        return defaults(dump({**ASG.location, "sku": ASG.skus[0], "count": 3, **more}))

    group = ASG.add(rig.sandbox, "web", count=3)
    ASG.add(rig.sandbox, "api", count=3)
    rig.person.commit(
        {
            "poolwarden.yaml": "stages: [{name: dev, select: {env: dev}}]",
            "pools/defaults.yaml": common(),
            "pools/web.yaml": pool("labels: {env: prod}", at=""),
            "pools/api.yaml": pool(name="api", at=""),
        }
    )

    outcome = rig.reconcile(select={"env": "prod"})
    assert ([each.name for each in outcome.pools], outcome.failed) == (["web"], False)
    assert any("stage 'dev' selects no pool" in note for note in outcome.notes)
    assert (rig.spec("web")["cloudName"], "cloudName" in rig.spec("api")) == ("web", False)

    with group.console():
        group.desired = 5
    rig.clock.advance(600)
    assert rig.spec("web", rig.step().proposal.branch) == rig.spec("web") | {"count": 5}

    rig.person.commit({"pools/defaults.yaml": common(labels={"env": "dev"})})
    planned = api.plan(rig.person.folder, changed_since="HEAD^")
    assert [each.name for each in planned.pools] == ["api"]
    assert "It moves from no stage to stage dev." in pool_in(planned, "api").notes
