"""A repository that demands signatures: refused with the cause, mended as the manual says, then at work."""

import pytest

from tests.support.commands import run
from tests.support.git import Person, git, make_key, verify_commits
from tests.support.gitea import USER, running_gitea
from tests.support.kinds import ASG

__all__ = ["run"]

KEY = "POOLWARDEN_SIGNING_KEY_FILE"
EMAIL = f"{USER}@example.com"


def failures(done):
    return [line for line in done.out.splitlines() if line.startswith("FAILED")]


@pytest.mark.sweep
def test_open_proposals_are_signed_once_there_is_a_key(rig, run, tmp_path):
    rig.person.commit({"poolwarden.yaml": f"commits: {{email: {EMAIL}}}\n"})
    rig.adopt(ASG, cloudName=None, bind=False).set_count(4)
    rig.github.rules.add_ruleset("Signed", "required_signatures", include=["refs/heads/main"])

    (note,) = rig.reconcile().notes
    assert "verified signatures" in note and KEY in note
    (failure,) = failures(run("doctor", rig.remote))
    assert 'On main, the ruleset "Signed" requires signed commits' in failure

    rig.github.rules.add_signing_key(EMAIL, make_key(key := tmp_path / "key"))
    rig.patch.setenv(KEY, str(key))
    assert failures(run("doctor", rig.remote)) == []
    rig.step()

    assert [pull.number for pull in rig.github.pulls()] == [1, 2]
    verify_commits(rig.remote, key, *(pull.head for pull in rig.github.pulls()))
    with rig.invariants.no_writes():
        rig.step()


@pytest.mark.services
def test_gitea_verifies_every_branch(rig, run, service_program, tmp_path):
    with running_gitea(service_program("gitea")) as gitea:
        repo = gitea.make_repo()
        rig.remote, rig.person = repo.clone_url, Person(repo.push_url, tmp_path / "gitea-clone")
        for name, value in repo.environment.items():
            rig.patch.setenv(name, value)
        rig.person.commit({"poolwarden.yaml": f"commits: {{name: Warden, email: {EMAIL}}}\n"})
        group = rig.adopt(ASG, cloudName=None, bind=False)
        start = rig.person.head("main")
        repo.await_first_push()
        signed = {"enable_push": True, "enable_force_push": True, "require_signed_commits": True}
        for name in ("main", "poolwarden/{state,holds}", "poolwarden/drift/*"):
            repo.call("POST", "/branch_protections", {"rule_name": name, **signed})

        found = failures(run("doctor", rig.remote))
        assert [KEY in line for line in found] == [True, True, False, True]
        assert "restricts deletion" in found[2]
        (error,) = rig.reconcile().errors
        assert "unverified commit" in error.message and KEY in error.message

        public = make_key(key := tmp_path / "key")
        rig.patch.setenv(KEY, str(key))
        assert f"has the address {EMAIL}" in run("hold", rig.remote, "--all", "--for", "1h").err
        gitea.add_signing_key(public)
        rig.step()
        group.set_count(4)
        assert rig.step().proposal.number == 1
        assert run("hold", rig.remote, "--all", "--for", "1h").code == 0

        rig.person.switch("main")
        commits = git(rig.person.folder, "rev-list", "--remotes", "--not", start).split()
        assert len(commits) >= 4 and rig.person.head("main") in commits
        verify_commits(rig.person.folder, key, *commits)

        theirs = repo.add_collaborator("writer", "write")
        rig.patch.setenv("GITHUB_TOKEN", theirs.environment["GITHUB_TOKEN"])
        assert "shown only to an administrator" in run("doctor", rig.remote).out
        repo.call("PATCH", "", {"archived": True})
        assert "Unarchive" in run("release", rig.remote, "--all").err


@pytest.mark.sweep
def test_plan_and_validate_leave_out_what_reconcile_cannot_see(rig, run):
    rig.adopt(ASG, bind=False)
    rig.person.commit({".gitignore": "local.yaml\n"})
    (rig.person.folder / "pools/local.yaml").write_text("[")

    planned = run("plan", rig.person.folder)

    assert planned.code == run("validate", rig.person.folder).code == 0
    assert "pools/local.yaml" in planned.out and "working tree" not in planned.out
    with (rig.person.folder / "pools/web.yaml").open("a") as spec:
        spec.write("policy: observe\n")
    assert "differs in pools/web.yaml" in " ".join(run("plan", rig.person.folder).out.split())


@pytest.mark.sweep
def test_hold_and_doctor_go_by_the_address_that_the_bot_would_use(rig, run, tmp_path):
    rig.adopt(ASG)
    rig.github.rules.add_signing_key(EMAIL, make_key(key := tmp_path / "key"))
    rig.patch.setenv(KEY, str(key))
    rig.github.rules.add_ruleset("Signed", "required_signatures", include=["refs/heads/poolwarden/holds"])
    rig.github.rules.add_ruleset(
        "Ours",
        {
            "type": "committer_email_pattern",
            "parameters": {"operator": "ends_with", "pattern": "@example.com"},
        },
    )
    (rig.person.folder / "poolwarden.yaml").write_text(f"commits: {{email: {EMAIL}}}\n")
    assert any("commits.email" in line for line in failures(run("doctor", rig.person.folder)))

    for settings in ("baseBranch: mian", "baseBranch: ["):
        rig.person.commit({"poolwarden.yaml": f"commits: {{email: {EMAIL}}}\n{settings}\n"})
        assert run("hold", rig.remote, "--all", "--for", "1h").code == 0


@pytest.mark.sweep
def test_import_reads_what_plan_reads_and_tells_of_a_spec_that_git_ignores(rig, run):
    rig.adopt(ASG, bind=False)
    ASG.add(rig.sandbox, "localcache", count=1)
    rig.person.commit({".gitignore": "local*\n"})
    (rig.person.folder / "pools/local.yaml").write_text("[")
    done = run("import", "aws", "--region", "eu-west-1", "--path", rig.person.folder)
    assert done.code == 0 and "Git ignores them" in done.out and "pools/localcache.yaml" in done.out
