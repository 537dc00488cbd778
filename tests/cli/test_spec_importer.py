"""Naming and writing specs, with no cloud."""

import pytest

from bot.app.spec_importer import Candidate, SpecImporter, SpecOptions
from bot.app.terraform_signs import terraform_sign
from bot.core.errors import PoolwardenError
from bot.core.model.group import POOL_TAG, Group
from bot.core.model.pool import Location, Provider
from bot.specs.loader import YamlSpecs
from bot.specs.worktree import WorkTree
from tests.support.commands import files_under
from tests.support.spec_files import defaults

DEV, PROD = "011111111111", "222222222222"
ONE, TWO = "aaaaaaaa-0000-0000-0000-000000000001", "bbbbbbbb-0000-0000-0000-000000000001"


def aws(name="web", account=DEV, region="eu-west-1", cluster=None, **more):
    location = Location(Provider.EKS if cluster else Provider.AWS, region, account, cluster=cluster)
    return Group(f"{location}/{name}", name, location, **{"kubernetes": bool(cluster), **more})


def azure(name="web", subscription=ONE, group="rg", cluster=None, **more):
    kind = Provider.AKS if cluster else Provider.AZURE
    location = Location(kind, subscription=subscription, resource_group=group, cluster=cluster)
    return Group(f"{location}/{name}", name, location, **more)


@pytest.fixture
def write(tmp_path):
    """Gives the new pools as they load."""

    def write(*groups, **options):
        candidates = [each if isinstance(each, Candidate) else Candidate(each) for each in groups]
        specs = list(SpecImporter(tmp_path, "", SpecOptions(**options)).write(candidates))
        catalog = YamlSpecs().load(WorkTree(tmp_path))
        assert catalog.problems == ()
        return [next(pool for pool in catalog.pools if pool.name == spec.name) for spec in specs]

    return write


@pytest.mark.parametrize(
    ("runs", "names"),
    [
        ([[aws()], [aws(account=PROD)]], ["web", f"web-{PROD}"]),
        ([[aws(), aws(account=PROD)]], [f"web-{DEV}", f"web-{PROD}"]),
        (
            [[aws(account=each), aws(account=each, region="us-east-1")] for each in (DEV, PROD)],
            ["web-eu-west-1", "web-us-east-1", f"web-{PROD}-eu-west-1", f"web-{PROD}-us-east-1"],
        ),
        ([[aws(account=None)], [aws(region="us-east-1")]], ["web", "web-us-east-1"]),
        ([[aws(tags={POOL_TAG: "web"}), aws(account=PROD)]], ["web", f"web-{PROD}"]),
        ([[azure()], [azure(subscription=TWO)]], ["web", "web-bbbbbbbb"]),
        ([[azure()], [azure(subscription=ONE[:-1] + "2")]], ["web", "web-000000000002"]),
        ([[azure(cluster="a", group="x"), azure(cluster="b", group="y")]], ["web-a", "web-b"]),
        ([[azure("1234k8s01", tags={"poolName": "winpool"})]], ["winpool"]),
        ([[aws(tags={"poolName": "other"})]], ["web"]),
    ],
)
def test_names(write, runs, names):
    assert [pool.name for groups in runs for pool in write(*groups)] == names


def test_long_names_keep_what_tells_them_apart(write):
    groups = [aws("n" * 200, account, cluster="c" * 90 + end) for account in (DEV, PROD) for end in "ab"]

    names = [pool.name for pool in write(*groups, prefix="p" * 24)]

    assert [DEV in name for name in names] == [True, True, False, False]
    assert all(name.startswith("p" * 15) for name in names)


@pytest.mark.parametrize(("prefix", "into"), [("prod", "prod/eu"), ("Prod-", "./pools/prod/eu/")])
def test_prefix_folder_policy_and_account(write, tmp_path, prefix, into):
    (tmp_path / "poolwarden.schema.json").write_text("{}")
    write(aws())

    (pool,) = write(aws(account=PROD), prefix=prefix, into=into, policy="Enforce")

    assert (pool.name, pool.policy, pool.location.account) == ("prod-web", "enforce", PROD)
    assert "$schema=../../../poolwarden" in (tmp_path / "pools/prod/eu/prod-web.yaml").read_text()


def test_a_reason_to_observe_beats_the_policy_and_comments_stay_comments(write, tmp_path):
    noted = Candidate(aws("a"), comment='module.x["\nretire: true"]', observe="Mine.\nretire: true")

    pools = write(noted, aws("b", controller="kOps"), policy="enforce")

    assert [(pool.policy, pool.retire) for pool in pools] == [("observe", False)] * 2
    assert (tmp_path / "pools/a.yaml").read_text().startswith('# module.x[" retire')


def test_a_context_goes_to_kubernetes_groups_only(write):
    own = aws("own", kubernetes=True, tags={"kubernetes.io/cluster/old": "owned"})

    pools = write(aws("a", cluster="shop"), own, aws("plain"), context="{account}:{region}/{cluster}")

    assert [pool.context for pool in pools] == [f"{DEV}:eu-west-1/shop", f"{DEV}:eu-west-1/old", None]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        *(
            ({"into": into}, "not a folder under pools/")
            for into in ("..", "a/../..", "/tmp", "..\\x", ".git")
        ),
        ({"into": "a/" * 9}, "at most 8 deep"),
        ({"into": "link/deeper"}, "pools/link is a link"),
        ({"prefix": "a/b"}, "--prefix: 'a/b' is not"),
        ({"prefix": "p" * 25}, "up to 24"),
        ({"policy": "strict"}, "use one of enforce, observe, review"),
        ({"context": ""}, "--context: the value is empty"),
        ({"context": "a\nb"}, "line break"),
        ({"context": "c" * 513}, "over 512"),
        ({"context": "{name}"}, "may stand in braces"),
        ({"context": "{cluster}"}, "can't stand for both"),
        ({"context": "{region}"}, "the region of web"),
    ],
)
def test_bad_options_write_nothing(write, tmp_path, options, said):
    (tmp_path / "pools").mkdir()
    if "into" in options:
        (tmp_path / "pools/link").symlink_to(tmp_path)
    groups = aws(cluster="a"), aws(cluster="a", account=PROD), azure(cluster="b", kubernetes=True)

    with pytest.raises(PoolwardenError, match=said):
        write(*groups, **options)

    assert files_under(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "tags", "made"),
    [
        ("terraform-20260114093015123400000001", {}, True),
        ("web-2026011409301512340000000a", {}, True),
        ("web", {"terraform-aws-modules": "eks"}, True),
        ("web", {"Terraform": "true"}, True),
        ("web", {"terraform_workspace": "prod"}, True),
        ("web", {"ManagedBy": "terraform"}, True),
        ("web", {"acme:managed-by": "OpenTofu"}, True),
        ("web-20260114", {}, False),
        ("terraform-runners", {"Name": "terraform-runners", "team": "terraform"}, False),
        ("web", {"Terraform": "false", "ManagedBy": "pulumi"}, False),
    ],
)
def test_terraforms_signs(name, tags, made):
    assert bool(terraform_sign(aws(name, tags=tags))) is made


def test_an_import_inherits_nothing_that_would_change_its_group(write, tmp_path):
    (tmp_path / "pools/prod").mkdir(parents=True)
    (tmp_path / "pools/prod/defaults.yaml").write_text(
        defaults(
            "labels: {env: prod}",
            "sku: c5.large",
            "count: {min: 1, max: 9, desired: 5}",
            f"eks: {{roleArn: 'arn:aws:iam::{DEV}:role/bot', settings: {{labels: {{a: b}}}}}}",
        )
    )

    (pool,) = write(aws(cluster="main", autoscaled=True, min=2, max=4), into="prod")
    (skipped,) = SpecImporter(tmp_path, "", SpecOptions(into="prod")).write([Candidate(aws("b", PROD))])

    assert (pool.values(), pool.labels) == ({"min": 2, "max": 4}, {"env": "prod"})
    assert "doesn't fit its folder's Defaults" in skipped.reason
    assert f"roleArn is in account {DEV}" in skipped.reason
