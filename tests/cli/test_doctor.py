import pytest

from bot.clouds.aws import parameters
from bot.kube.review import NEEDED, missing_permissions
from bot.sandbox.aws.resources import IMAGE_ALIAS
from bot.sandbox.http import Response
from tests.support import kinds
from tests.support.apiserver import running_apiserver
from tests.support.git import git
from tests.support.gitea import running_gitea


@pytest.fixture
def clone(rig):
    for kind in kinds.SERVICES:
        rig.adopt(kind, kind.name, cluster=kind is kinds.ASG, bind=False)
    return rig.person.folder


def failures(done):
    found = [line for line in done.out.splitlines() if line.startswith("FAILED")]
    assert done.code == (1 if found else 0)
    return found


@pytest.mark.parametrize("given", ["clone", "remote"])
def test_sound_access_passes_and_nothing_is_written(rig, run, clone, given):
    refs = rig.person.refs()

    done = run("doctor", clone if given == "clone" else rig.remote)

    assert failures(done) == []
    assert done.out.count("Read 1 group for 1 pool") == 4
    for said in ("4 valid pools", "dry run", "cluster prod: Listed 3 nodes", "deploy/roles/aws-write.json"):
        assert said in done.out
    assert "unchecked  cluster prod: Draining" in done.out
    assert "image" not in done.out.replace(str(clone), "")
    assert rig.person.refs() == refs
    # An access review is a POST, which the sandbox doesn't know.
    assert {call.service for call in rig.sandbox.calls if call.write} == {"kube"}
    assert rig.invariants.leftovers() == []


@pytest.mark.parametrize(
    ("cloud", "action"),
    [
        ("aws", "autoscaling:DescribeAutoScalingGroups"),
        ("aws", "autoscaling:DescribeScalingActivities"),
        ("aws", "ec2:DescribeSubnets"),
        ("azure", "Microsoft.Compute/virtualMachineScaleSets/read"),
    ],
)
def test_a_missing_permission_is_named_with_its_role_file(rig, run, clone, cloud, action):
    getattr(rig.sandbox, cloud).denied.add(action)

    done = run("doctor", clone)

    assert failures(done)
    assert all(action in line and f"deploy/roles/{cloud}-read.json" in line for line in failures(done))
    assert done.out.count("Read 1 group for 1 pool") >= 2


def test_each_failure_is_reported_and_the_rest_still_checked(rig, run, clone, monkeypatch):
    rig.merge("eks", cluster={"context": "typo"})
    rig.merge("uniform", cluster={"context": "prod"})
    (clone / "pools/broken.yaml").write_text("name: [\n")
    monkeypatch.setenv("GITHUB_TOKEN", "expired-token")

    done = run("doctor", clone)

    specs, forge, wrong_cluster, no_context = failures(done)
    assert "pools/broken.yaml" in specs
    assert "forge" in forge
    assert "none of the machines of pool uniform" in wrong_cluster
    assert "no context typo" in no_context
    assert "expired-token" not in done.out


@pytest.mark.sweep
def test_images_are_read_and_each_source_is_tried_once(rig, run, monkeypatch):
    image, golden = kinds.ASG.images[0], {"ssm": "/golden/node"}
    rig.sandbox.aws.publish_image("ami-0d", "golden-1", parameter=golden["ssm"])
    for name, updates in (
        ("api", golden),
        ("web", golden),
        ("lost", {"ssm": "/typo"}),
        ("none", {"owner": "123456789012", "name": "typo-*"}),
    ):
        rig.adopt(kinds.ASG, name, nodes=0, bind=False, image=image, imageUpdates=updates)
    rig.adopt(kinds.ASG, "alias", nodes=0, bind=False, image=image, group={"image": IMAGE_ALIAS})
    rig.adopt(kinds.EKS, "eks", nodes=0, bind=False, image=kinds.EKS.images[0], imageUpdates=updates)
    rig.write_spec(
        kinds.ASG, "new", **kinds.creatable(kinds.ASG, rig), count=1, image=image, imageUpdates=golden
    )
    rig.sandbox.aws.region().parameters.denied.add(IMAGE_ALIAS.removeprefix("resolve:ssm:"))
    asked, read = [], parameters.read
    monkeypatch.setattr(parameters, "read", lambda api, names: asked.append(names) or read(api, names))

    done = run("doctor", rig.person.folder)

    alias, eks, lost, none = failures(done)
    assert f"image of alias: It can't be known. The alias {IMAGE_ALIAS}" in alias
    assert "ssm:GetParameters" in alias
    assert "takes release versions" in eks
    assert "/typo doesn't exist" in lost
    assert "typo-* has no image to offer" in none
    assert "imageUpdates of api, web: /golden/node offers 1 image." in done.out
    assert "unchecked  imageUpdates of new" in done.out
    assert asked.count([golden["ssm"]]) == 1


def test_without_an_origin_the_clouds_are_still_checked(run, clone):
    git(clone, "remote", "remove", "origin")

    done = run("doctor", clone)

    assert ["origin" in line for line in failures(done)] == [True]
    assert done.out.count("Read 1 group for 1 pool") == 4


def test_a_remote_that_cannot_be_read_fails(run, tmp_path):
    done = run("doctor", f"file://{tmp_path}/absent.git")

    assert len(failures(done)) == 1
    assert "unchecked  specs" in done.out


def test_what_a_cluster_denies_is_named(rig, run, clone, monkeypatch):
    handle = rig.sandbox.kube.handle

    def reviewing(request):
        if not request.path.endswith("selfsubjectaccessreviews"):
            return handle(request)
        verb = request.json()["spec"]["resourceAttributes"]["verb"]
        return Response.json({"status": {"allowed": verb in ("get", "list")}}, 201)

    monkeypatch.setattr(rig.sandbox.kube, "handle", reviewing)

    (failure,) = failures(run("doctor", clone))

    assert "May not patch nodes, create pods/eviction" in failure
    assert "deploy/roles/kubernetes.yaml" in failure


@pytest.mark.services
def test_a_real_cluster_grants_the_shipped_roles_all_that_is_asked(service_program, tmp_path, monkeypatch):
    with running_apiserver(service_program, tmp_path) as server:
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))

        assert missing_permissions("prod") == []
        assert missing_permissions("stranger") == list(NEEDED)


@pytest.mark.services
def test_a_real_forge_tells_reading_from_pushing(service_program, run, tmp_path, monkeypatch):
    with running_gitea(service_program("gitea")) as gitea:
        repo = gitea.make_repo()
        git(tmp_path, "init", "--initial-branch=main")
        run("init", tmp_path, "--action", f"example/poolwarden@{'0' * 40}")
        git(tmp_path, "add", "--all")
        git(tmp_path, "commit", "--message", "Start")
        git(tmp_path, "push", repo.push_url, "main")
        repo.await_first_push()
        repo.call("PATCH", "", {"private": False})
        refs = git(tmp_path, "ls-remote", repo.push_url)

        (failure,) = failures(run("doctor", repo.clone_url))
        assert "Can't push to" in failure

        for name, value in repo.environment.items():
            monkeypatch.setenv(name, value)
        done = run("doctor", repo.clone_url)
        assert failures(done) == []
        assert "ok         forge" in done.out
        assert git(tmp_path, "ls-remote", repo.push_url) == refs
