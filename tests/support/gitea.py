"""A real Gitea on loopback. Its repositories have the sandbox GitHub's verbs for playing a person."""

import os
import pwd
import secrets
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import requests

from tests.support.ports import free_ports

USER = "warden"
CONFIG = """RUN_USER = {user}
RUN_MODE = prod
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
"""


def eventually(probe, what):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if found := probe():
                return found
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


@contextmanager
def running_gitea(program: Path):
    # Gitea refuses to run as root. It runs a copy, since the checkout may be closed to other users.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    identity = (
        {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
    )
    with tempfile.TemporaryDirectory(dir=_memory()) as data, tempfile.TemporaryDirectory() as tools:
        home, port = Path(data), free_ports(1)[0]
        Path(tools).chmod(0o755)
        command = [shutil.copy(program, tools), "--work-path", data]
        (home / "custom/conf").mkdir(parents=True)
        (home / "custom/conf/app.ini").write_text(CONFIG.format(user=account.pw_name, home=home, port=port))
        for path in (home, *home.rglob("*")):
            os.chown(path, account.pw_uid, -1)
        environment = {"HOME": data, "USER": account.pw_name, "PATH": os.environ["PATH"]}
        options = {"env": environment, "cwd": data, **identity}

        def admin(*arguments):
            return subprocess.check_output([*command, "admin", "user", *arguments], text=True, **options)

        with (home / "web.log").open("w") as log:
            server = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        try:
            url = f"http://127.0.0.1:{port}"

            def healthy():
                assert server.poll() is None, (home / "web.log").read_text()
                return requests.get(f"{url}/api/healthz", timeout=30).ok

            eventually(healthy, "Gitea to start")

            def add_user(name):
                login = (
                    "--username",
                    name,
                    "--password",
                    secrets.token_hex(12),
                    "--email",
                    f"{name}@example.com",
                )
                admin("create", *login, "--must-change-password=false")
                token = admin("generate-access-token", "-u", name, "--scopes", "all", "--raw").split()[-1]
                return Gitea(url, token, add_user, home / "data/gitea.db")

            yield add_user(USER)
        finally:
            server.kill()
            server.wait()


def _memory():
    """Gitea runs hooks from its data folder, so that must allow programs."""
    shared = Path("/dev/shm")
    return shared if shared.is_dir() and not os.statvfs(shared).f_flag & os.ST_NOEXEC else None


class Gitea:
    def __init__(self, url, token, add_user, database):
        self.add_user, self._database = add_user, database
        self.url, self.api_url, self.token = url, f"{url}/api/v1", token

    def request(self, method, path, body=None):
        headers = {"Authorization": f"token {self.token}"}
        return requests.request(method, self.api_url + path, json=body, headers=headers, timeout=60)

    def call(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.ok, response.text
        return response.json() if response.content else None

    def add_signing_key(self, public_key):
        """Gitea counts a key once its owner has proved to hold it, which only its web pages offer."""
        key = self.call("POST", "/user/keys", {"title": secrets.token_hex(4), "key": public_key})
        with closing(sqlite3.connect(self._database, timeout=30)) as database, database:
            database.execute("UPDATE public_key SET verified = 1 WHERE id = ?", [key["id"]])

    def make_repo(self):
        made = self.call("POST", "/user/repos", {"name": f"fleet-{secrets.token_hex(4)}", "private": True})
        return GiteaRepo(self, made["full_name"])


class GiteaRepo:
    def __init__(self, gitea, full_name):
        self._gitea, self._path = gitea, f"/repos/{full_name}"
        self.clone_url = f"{gitea.url}/{full_name}.git"
        self.push_url = self.clone_url.replace("://", f"://{USER}:{gitea.token}@")
        self.environment = {"GITHUB_API_URL": gitea.api_url, "GITHUB_TOKEN": gitea.token}

    def call(self, method, path, body=None):
        return self._gitea.call(method, self._path + path, body)

    def add_collaborator(self, name, permission):
        """A new user, and this repository as they reach it."""
        theirs = self._gitea.add_user(name)
        self.call("PUT", f"/collaborators/{name}", {"permission": permission})
        return GiteaRepo(theirs, self._path.removeprefix("/repos/"))

    def comment(self, number, text):
        return self.call("POST", f"/issues/{number}/comments", {"body": text})["id"]

    def reactions(self, comment):
        return [each["content"] for each in self.call("GET", f"/issues/comments/{comment}/reactions") or ()]

    def await_first_push(self):
        """Gitea has no pull requests for a repository until it has noticed a commit."""
        eventually(lambda: not self.call("GET", "")["empty"], "the first push")

    def pulls(self, state="open"):
        found = self.call("GET", f"/pulls?state={state}&limit=50")
        return [
            _item(pull, branch=pull["head"]["label"], merged=pull["merged"]) for pull in _oldest_first(found)
        ]

    def issues(self, state="open"):
        return [
            _item(issue) for issue in _oldest_first(self.call("GET", f"/issues?state={state}&type=issues"))
        ]

    def comments(self, number):
        return [comment["body"] for comment in self.call("GET", f"/issues/{number}/comments")]

    def merge(self, number, *, squash=False, delete_branch=False):
        path = f"{self._path}/pulls/{number}/merge"
        how = {"Do": "squash" if squash else "merge", "delete_branch_after_merge": delete_branch}
        eventually(lambda: self._gitea.request("POST", path, how).ok, f"#{number} to be mergeable")
        return self.call("GET", f"/pulls/{number}")["merge_commit_sha"]

    def await_head(self, number, person):
        """Gitea moves a pull request to its branch's new head in the background."""
        branch = self.call("GET", f"/pulls/{number}")["head"]["label"]
        eventually(lambda: person.refs()[f"refs/pull/{number}/head"] == person.head(branch), "the new head")

    def close(self, number):
        self.call("PATCH", f"/issues/{number}", {"state": "closed"})

    def protect(self, branch="main"):
        self.call("POST", "/branch_protections", {"rule_name": branch, "enable_push": False})

    def add_webhook(self, url, secret, events=("push",)):
        config = {"url": url, "content_type": "json", "secret": secret}
        self.call("POST", "/hooks", {"type": "gitea", "active": True, "events": events, "config": config})


def _oldest_first(items):
    return sorted(items, key=lambda item: item["number"])


def _item(item, **more):
    labels = [label["name"] for label in item["labels"]]
    return SimpleNamespace(
        **{key: item[key] for key in ("number", "title", "body", "state")}, labels=labels, **more
    )
