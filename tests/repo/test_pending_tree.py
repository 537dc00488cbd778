"""A working tree reads as the commit that would be made of it does."""

import shutil

import pytest

from bot.app.checkout import Checkout
from bot.app.working_specs import WorkingSpecs
from bot.core.errors import PoolwardenError
from bot.specs.loader import YamlSpecs
from tests.support.git import git

POINTER = "echo version https://git-lfs.github.com/spec/v1"


def spec(name):
    return f"apiVersion: poolwarden/v1\nkind: Pool\nname: {name}\naws: {{region: eu-west-1}}\ncount: 1\n"


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def commit(root):
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "-m", "Edit")


def edits(root):
    names = ("new", ".hidden", ".dot/in", "é 1", "ignored", "cache/ignored")
    write(root, {f"pools/{name}.yaml": spec(f"p{n}") for n, name in enumerate(names)})
    write(
        root, {".gitignore": "ignored.yaml\nkept.yaml\n", "pools/UP.YML": spec("up"), "pools/._a.yaml": "["}
    )
    write(root, {"pools/a.yaml": spec("edited").replace("\n", "\r\n"), ".gitattributes": "* text=auto\n"})
    (root / "pools/eu/b.yaml").unlink()


def links(root):
    (root / "pools/eu").rename(root / "elsewhere")
    (root / "pools/eu").symlink_to("../elsewhere")
    (root / "pools/new.yaml").symlink_to("kept.yaml")
    (root / "pools/a.yaml").unlink()
    write(root, {"pools/a.yaml/now-a-folder.yaml": spec("a")})


def links_checked_out_as_files(root):
    (root / "pools/link.yaml").symlink_to("a.yaml")
    commit(root)
    git(root, "config", "core.symlinks", "false")
    (root / "pools/link.yaml").unlink()
    git(root, "checkout", ".")


def repositories_within(root):
    git(
        root,
        "update-index",
        "--add",
        "--cacheinfo",
        f"160000,{'1' * 40},{git(root, 'rev-parse', '--show-prefix')}pools/sub",
    )
    (root / "pools/sub").mkdir()
    write(root, {"pools/nested/c.yaml": spec("c")})
    git(root / "pools/nested", "init", "--template=")
    commit(root / "pools/nested")


def sparse(root):
    git(root.parent, "sparse-checkout", "set", "--no-cone", "a.yaml")
    assert not (root / "pools/eu").exists()


def hidden_edits(root):
    git(root, "update-index", "--assume-unchanged", "pools/a.yaml")
    write(root, {"pools/a.yaml": spec("local")})


def filtered(root):
    git(root, "config", "filter.lfs.clean", POINTER)
    write(root, {".gitattributes": "big.yaml filter=lfs\n", "pools/big.yaml": spec("big")})
    commit(root)


def emptied(root):
    shutil.rmtree(root / "pools")
    (root / "pools").mkdir()


CASES = {
    edits: ("edited kept p0 p1 p2 p3 up", 0),
    links: ("a kept", 2),
    links_checked_out_as_files: ("a b kept", 1),
    repositories_within: ("a b kept", 2),
    sparse: ("a b kept", 0),
    hidden_edits: ("a b kept", 0),
    filtered: ("a b kept", 1),
    emptied: ("", 1),
}


@pytest.fixture
def root(author):
    specs = {"a": "a", "eu/b": "b", "kept": "kept"}
    author.commit({"prod/README": "", **{f"prod/pools/{path}.yaml": spec(n) for path, n in specs.items()}})
    return author.folder / "prod"


def loaded(root):
    working = WorkingSpecs(Checkout.find(root, ""))
    return working, YamlSpecs().load(working.tree)


@pytest.mark.sweep
@pytest.mark.parametrize("change", CASES, ids=lambda change: change.__name__)
def test_both_readers_agree(root, author, wired, change):
    change(root)
    _, catalog = loaded(root)
    commit(root)
    author.push("main")

    assert catalog == YamlSpecs().load(wired(root="prod").fetch().tree)
    assert (" ".join(pool.name for pool in catalog.pools), len(catalog.problems)) == CASES[change]


def test_what_is_left_out_or_stored_otherwise_is_said(root):
    assert list(loaded(root)[0].notes()) == []
    filtered(root)
    assert "Git LFS" in loaded(root)[1].problems[0].message
    write(root, {".gitattributes": "new.yaml filter=lfs\n", ".gitignore": "mine*\n"})
    write(
        root, {"pools/new.yaml": spec("new"), "pools/mine.yaml": spec("mine"), "mine/pools/a.yaml": spec("a")}
    )

    ignored, through_a_filter = loaded(root)[0].notes()

    assert "pools/mine.yaml" in ignored and "pools/new.yaml" in through_a_filter
    working, catalog = loaded(root / "mine")
    assert (len(catalog.pools), ["commit nothing" in note for note in working.notes()]) == (1, [True])


def test_a_difference_from_the_base_branch_is_said(root, author, wired, bare):
    def notes():
        return " ".join(loaded(root)[0].notes_on_base(wired(root="prod").view(), YamlSpecs()))

    assert notes() == ""
    write(root, {"pools/a.yaml": spec("other"), "pools/notes.md": ""})
    assert notes().endswith("origin's main, which differs in pools/a.yaml.")
    author.git("push", "origin", "HEAD:refs/heads/live")
    author.commit({"prod/poolwarden.yaml": "baseBranch: live\n"})
    assert notes().endswith("origin's live, which differs in pools/a.yaml, poolwarden.yaml.")
    git(bare, "branch", "--force", "live", git(bare, "commit-tree", "live^{tree}", "-m", "Later"))
    assert "origin's live, whose latest commit isn't in this clone" in notes()


def test_a_root_behind_a_link_or_in_a_submodule_is_named(root, author, wired):
    (author.folder / "link").symlink_to(".")
    (author.folder / "sub").mkdir()
    author.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    author.commit({})
    for name in ("link/prod", "sub"):
        with pytest.raises(PoolwardenError, match="a link or a submodule"):
            wired(root=name).fetch()
