"""`approve`: one commit on the holds branch, which takes no lease."""

from bot.app.stored_root import stored_root
from bot.core.model.manual_holds import ManualHolds
from bot.core.ports.clock import Clock
from bot.core.stages.approving import ApprovalOutcome, approve
from bot.repo.identity import git_identity
from bot.report.phrases import printable


def run_approve(repo: str, root: str, *, stage: str, commit: str, clock: Clock) -> ApprovalOutcome:
    with stored_root(repo, root, clock) as stored:
        changes, catalog, by = stored.view.state().merged.changes, stored.catalog, git_identity(repo)
        outcomes: list[ApprovalOutcome] = []

        def edit(holds: ManualHolds) -> tuple[ManualHolds, str]:
            holds, outcome = approve(
                holds, changes, catalog, stage.strip(), by=by, now=clock.now(), commit=commit.strip()
            )
            outcomes.append(outcome)
            return holds, f"Approve {outcome.commit[:10]} for stage {outcome.stage}\n\nBy: {printable(by)}"

        stored.use_committer()
        stored.repository.holds.update(edit)
        return outcomes[-1]
