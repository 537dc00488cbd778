"""Builds the adapters for Auto Scaling groups and EKS node groups, each when it is first needed."""

from collections.abc import Mapping

from bot.clouds.aws.sessions import Sessions
from bot.core.model.pool import Provider
from bot.core.ports.clock import Clock
from bot.core.ports.cloud import Cloud
from bot.core.ports.factory import CloudFactory
from bot.core.ports.requests import OnRequest


class AwsFactory(CloudFactory):
    def __init__(self, environ: Mapping[str, str], clock: Clock, on_request: OnRequest) -> None:
        self._sessions = Sessions(on_request=on_request, clock=clock)

    def cloud(self, provider: Provider) -> Cloud:
        if provider == Provider.EKS:
            from bot.clouds.aws.eks import EksCloud

            return EksCloud(self._sessions)
        from bot.clouds.aws.asg import AsgCloud

        return AsgCloud(self._sessions)
