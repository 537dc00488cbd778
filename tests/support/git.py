"""A real bare repository, and a person who works on it through a clone."""

import subprocess
from pathlib import Path

PERSON = ("-c", "user.name=Reviewer", "-c", "user.email=reviewer@example.com")


def git(folder, *arguments, stdin=None):
    done = subprocess.run(
        ["git", *PERSON, "-C", str(folder), *arguments], input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_bare(path: Path):
    path.mkdir(parents=True)
    git(path, "init", "--quiet", "--bare", "--initial-branch=main", "--template=")
    return path


def install_hook(bare, name, script):
    hook = bare / "hooks" / name
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    return hook


def make_key(path: Path, kind="ed25519", passphrase=""):
    """Returns the public key."""
    size = ["-b", "2048"] if kind == "rsa" else []
    subprocess.run(["ssh-keygen", "-q", "-t", kind, *size, "-N", passphrase, "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


def verify_commits(folder, key: Path, *commits):
    signers = key.with_suffix(".signers")
    signers.write_text(f"* {key.with_suffix('.pub').read_text()}")
    git(folder, "-c", f"gpg.ssh.allowedSignersFile={signers}", "verify-commit", *commits)


class Person:
    def __init__(self, remote, folder: Path):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")
        self.git("remote", "add", "origin", str(remote))

    def git(self, *arguments, stdin=None):
        return git(self.folder, *arguments, stdin=stdin)

    def refs(self):
        words = self.git("ls-remote", "origin").split()
        return dict(zip(words[1::2], words[::2], strict=True))

    def head(self, branch):
        return self.refs().get(f"refs/heads/{branch}")

    def switch(self, branch):
        self.git("fetch", "--quiet", "--prune", "origin")
        if self.git("for-each-ref", f"refs/remotes/origin/{branch}"):
            self.git("switch", "--quiet", "--detach", f"origin/{branch}")

    def commit(self, files, branch="main", *, amend=False):
        """Write text files on top of the remote's branch, and push."""
        self.switch(branch)
        for path, text in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
        self.git("add", ".")
        self.git("commit", "--quiet", *(["--amend", "--no-edit"] if amend else ["-m", "Edit the specs"]))
        return self.push(branch)

    def push(self, branch):
        self.git("push", "--quiet", "--force", "origin", f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", "HEAD")

    def read(self, path, branch="main"):
        self.switch(branch)
        return (self.folder / path).read_text()
