"""The demo's chapters on images and stages, which add two pools of their own."""

from collections.abc import Iterator
from typing import Final

from bot.app.story_steps import Chapter, StorySteps, prompt
from bot.engine.wiring import NoProgress
from bot.report.text import Line, staged_lines
from bot.sandbox.aws.resources import IMAGES
from bot.sandbox.console import YOU, visible
from bot.sandbox.example import add_files
from bot.sandbox.fleet import Machine, SimGroup
from bot.sandbox.github_model import Pull

PARAMETER: Final = "/golden/node"
ALARM: Final = "shop-5xx"
GOOD, BAD = "ami-0c0ffee0000000002", "ami-0c0ffee0000000003"
DAY: Final = 86400.0


class ImageStory(StorySteps):
    def chapters(self) -> list[Chapter]:
        return [
            Chapter(
                "image",
                "Two more pools follow an image pipeline. A release is proposed, and goes from dev to prod.",
                self._image,
            ),
            Chapter(
                "stages", "The next release sets off an alarm in dev. Prod is never touched.", self._stages
            ),
        ]

    def _image(self) -> Iterator[Line]:
        aws, github = self._sandbox.aws, self._sandbox.github
        for name in ("shop-dev", "shop-prod"):
            aws.add_asg(name, sku="m5.large", count=1, image=IMAGES[0])
        aws.set_alarm(ALARM)
        self._clone.pull()
        add_files("staged", self._clone)
        self._clone.push("Add the shop, in two stages")
        yield from self._git(
            "show", "--format=", "--unified=0", "--", "poolwarden.yaml", "pools/shop/defaults.yaml"
        )
        pull = self._release(GOOD, "golden-2", days_old=5)
        yield from self._show(pull)
        github.merge(pull.number, squash=True, delete_branch=True)
        yield from self._stages_after_a_pass()
        self._sandbox.clock.sleep(3600)
        github.discussion.permissions[YOU] = "write"
        comment = github.comment(pull.number, "/poolwarden approve prod", author=YOU)
        yield Line("")
        yield Line(f"An hour later, {comment.author}: {comment.body}")
        self._pass(NoProgress())
        yield Line("")
        yield from map(Line, visible(pull.comments[0].body).splitlines())

    def _stages(self) -> Iterator[Line]:
        sandbox = self._sandbox
        sandbox.fleet.on_launch.append(self._alarm_on_the_bad_image)
        first = len(sandbox.calls)
        sandbox.github.merge(
            self._release(BAD, "golden-3", days_old=4).number, squash=True, delete_branch=True
        )
        yield from self._stages_after_a_pass()
        (pull,) = sandbox.github.pulls()
        yield from self._show(pull)
        sandbox.github.merge(pull.number, squash=True, delete_branch=True)
        self._pass(NoProgress())
        sandbox.aws.set_alarm(ALARM)
        self._clone.pull()
        images = ", ".join(str(machine.image) for machine in sandbox.fleet.group("shop-dev").active)
        writes = sum(call.write and call.target == "shop-prod" for call in sandbox.calls[first:])
        yield Line("")
        yield Line(f"You merge that, and shop-dev runs {images} again.")
        yield Line(f"The sandbox counted {writes} writes to shop-prod.")

    def _alarm_on_the_bad_image(self, _: SimGroup, machine: Machine) -> None:
        if machine.image == BAD:
            self._sandbox.aws.set_alarm(ALARM, "ALARM", "12% of requests failed")

    def _release(self, image: str, name: str, *, days_old: int) -> Pull:
        self._sandbox.aws.publish_image(image, name, age=days_old * DAY, parameter=PARAMETER)
        self._pass(NoProgress())
        (pull,) = self._sandbox.github.pulls()
        return pull

    def _stages_after_a_pass(self) -> Iterator[Line]:
        yield from prompt(
            "poolwarden reconcile --wait 30m  # once that is merged; the pools' own lines are left out"
        )
        yield from filter(lambda line: line.text, staged_lines(self._pass(NoProgress()).staged))
