"""What Git and the forges say when they refuse, and for each the cause and the remedy."""

import re
from dataclasses import dataclass
from typing import Final

from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError
from bot.repo.signing import KEY_VARIABLE

_EXEMPT: Final = "Exclude poolwarden/**/* from that rule, or let the bot bypass it."
_UNSIGNED = re.compile(r"verified signatures|unverified commit|commits? must be signed", re.I)
_PROTECTED = re.compile(
    r"through (a pull request|the merge queue)|status checks? .*(expected|failing|progress)|approving review"
    r"|update this protected ref|locked branch|not authorized to push"
    r"|not allowed to push (code )?to protected|protected from changing file",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Cause:
    words: str
    """A regular expression."""
    remedy: str
    kind: type[PoolwardenError] = PoolwardenError


_RULES: Final = (
    Cause(
        r"GH007|email privacy",
        "The account keeps that address private. Set commits.email to its users.noreply.github.com address.",
    ),
    Cause(
        r"(author|committer)('s)? email",
        "A rule limits who may commit. Set commits.email to an address that it allows.",
    ),
    Cause(r"commit message (must|does not)", f"A rule sets a form for commit messages. {_EXEMPT}"),
    Cause(r"branch name (must|does not)", f"A rule sets a form for the names of branches. {_EXEMPT}"),
    Cause(r"creations being restricted", f"A rule forbids making that branch. {_EXEMPT}"),
    Cause(
        r"cannot force-push|from force push|denying non-fast-forward|not allowed to force",
        "A rule forbids force pushes, by which the bot updates a proposal. Allow them on its branch.",
    ),
    Cause(
        r"cannot delete this|protected from deletion|deletion prohibited",
        "A rule forbids deletion, by which the bot withdraws a proposal. Allow it on that branch.",
    ),
    Cause(
        r"to create or update workflow",
        "The bot edits no workflow, but its branch took one along from a base branch that has since changed "
        "it. The next pass starts from the new base. If this recurs, grant the token workflows: write.",
    ),
    Cause(
        r"push cannot contain secrets|GH009",
        "Push protection took a value for a secret. Remove it from the spec, the group or the hold's reason, "
        "or allow it in the repository's security settings.",
    ),
    Cause(
        r"file (path|extension|size)s? .{0,20}(restricted|exceed)|GH001",
        "A rule limits which files may be pushed. Let it allow the specs, state.json and holds.json.",
    ),
    Cause(
        r"hidden ref|funny ref",
        "The server takes no such ref. Let it take refs/poolwarden/*, where the bot keeps its lease.",
    ),
)

_OBSTACLES: Final = (
    Cause(
        r"if workflow can be created",
        "GitHub's check for changed workflows timed out, and the next pass will try again. "
        "If this recurs, grant the token workflows: write, which skips the check.",
        TemporaryError,
    ),
    Cause(
        r"was archived|repo(sitory)? is archived|mirror repository.* read-only",
        "The repository is archived or a mirror. Unarchive it, or use the one that took its place.",
    ),
    Cause(
        r"SAML SSO",
        "The organization requires single sign-on. Authorize the token or the SSH key for it.",
        AccessDenied,
    ),
    Cause(
        r"IP allow list",
        "The organization admits only some addresses. Add this machine's to its IP allow list.",
        AccessDenied,
    ),
    Cause(
        r"(account|repository)( '[^']*')? (is|has been) (suspended|disabled)",
        "The forge has shut the account or the repository. Ask its owner to have it restored.",
        AccessDenied,
    ),
    Cause(
        r"size quota|storage quota|remote: .*(no space left|quota exceeded)",
        "The remote has no room. Make the repository smaller, or have its quota raised.",
    ),
    Cause(
        r"(returned error:|HTTP) 413",
        "The push is larger than the server or a proxy before it takes. Raise that limit, or use SSH.",
    ),
    Cause(
        r"exists; cannot create|refname conflict|directory.file conflict",
        "Git can't have a branch whose name is the start of another's, such as poolwarden beside "
        "poolwarden/state. Rename or delete the one that isn't the bot's.",
    ),
    Cause(
        r"does not support --atomic",
        "The bot moves its lease and a branch in one atomic push. Set receive.advertiseAtomic on the "
        "server, or use one that has it.",
    ),
    Cause(
        r"branch is currently checked out",
        "That repository has a working tree, which a push would leave behind. Use a bare repository.",
    ),
    Cause(
        r"insufficient permission for adding|unable to create temporary object directory",
        "Git can't write to the repository's folder. Check its owner, its permissions and the free space.",
    ),
    Cause(
        r"dubious ownership|unsafe repository",
        "The folder belongs to another user. Run as that user, or if you trust it, name it with "
        "`git config --global --add safe.directory PATH`.",
    ),
    Cause(r"safe\.bareRepository", "Git's safe.bareRepository forbids that path. Give it as a file:// URL."),
    Cause(
        r"host key verification|host identification has changed",
        "SSH doesn't know the server's key, or it has changed. Check it against the published one, and put "
        "it in ~/.ssh/known_hosts.",
        AccessDenied,
    ),
    Cause(
        r"unprotected private key",
        "SSH won't use a key that others may read. Run chmod 600 on it.",
        AccessDenied,
    ),
    Cause(
        r"cannot run ssh|ssh: (command )?not found",
        "There is no ssh on PATH. Install OpenSSH, or use an https:// address.",
    ),
    Cause(
        r"certificate (verif|problem|has expired|subject name|file)|subject name .* does not match"
        r"|no alternative certificate|trust anchors|SSL CA cert",
        "This machine doesn't trust the server's certificate. Check the host's name, and for a private "
        "authority set GIT_SSL_CAINFO to its certificate file.",
    ),
    Cause(
        r"wrong version number|unexpected TLS packet",
        "That port doesn't speak TLS. Correct the scheme or the port in the address.",
    ),
    Cause(
        r"resolve proxy|CONNECT tunnel failed|from proxy after CONNECT|returned error: 407",
        "The proxy can't be reached, or refused. Check HTTPS_PROXY, NO_PROXY and Git's http.proxy.",
        TemporaryError,
    ),
    Cause(
        r"could not resolve host",
        "The host's name wasn't found. Check its spelling and this machine's DNS, and try again.",
        TemporaryError,
    ),
    Cause(
        r"bad/illegal format|URL rejected|port number (ended|was not)|find remote helper|strange (host|path)"
        r"|'remote-.*' is not a git command|protocol '.*' is not supported|no path specified",
        "That is no address that Git can use. Write https://HOST/OWNER/REPO.git or git@HOST:OWNER/REPO.git.",
    ),
    Cause(r"transport '.*' not allowed", "Git is set not to use that protocol. Check protocol.allow."),
    Cause(
        r"returned error: 30\d",
        "The repository has moved, and credentials never follow a redirect. Give its new address.",
    ),
    Cause(
        r"(returned error:|HTTP) 429",
        "It is limiting requests. Wait a while, or run passes less often.",
        TemporaryError,
    ),
    Cause(
        r"unadvertised object",
        "The branch moved while it was read. Try again, and if this recurs, let Git use protocol version 2.",
        TemporaryError,
    ),
    Cause(
        r"mismatched algorithms|support this repository's hash|find remote ref [0-9a-f]{64}",
        "The repository names its objects by SHA-256. poolwarden needs one that uses SHA-1, Git's default.",
    ),
    Cause(r"unknown option [`']", "This Git is too old. Install Git 2.31 or later."),
)


def obstacle(complaint: str) -> Cause | None:
    """What stands in the way of any push or fetch, if Git's words show it."""
    return next((cause for cause in _OBSTACLES if re.search(cause.words, complaint, re.I)), None)


def rule_remedies(complaint: str, *, email: str, signed: bool) -> list[str]:
    """For each rule that a push broke, other than one that merely asks for a pull request."""
    remedies = [cause.remedy for cause in _RULES if re.search(cause.words, complaint, re.I)]
    if not _UNSIGNED.search(complaint):
        return remedies
    unverified = (
        f"The forge can't verify the bot's signature. Add the public key as a signing key to the account "
        f"that has the address {email}, or set commits.email to that account's."
        if signed
        else f"The branch takes only signed commits. Set {KEY_VARIABLE} and commits.email."
    )
    return [unverified, *remedies]


def is_protection(complaint: str) -> bool:
    """Whether the branch simply takes no direct push."""
    return _PROTECTED.search(complaint) is not None
