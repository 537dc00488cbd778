"""A real OpenTofu with the real AWS provider, which reach only the given endpoint."""

import os
import shlex
import subprocess
from contextlib import contextmanager

REQUIREMENTS = """
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
"""
PROVIDER = """
provider "aws" {
  region                      = "%(region)s"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  endpoints {
    autoscaling = "%(url)s"
    ec2         = "%(url)s"
    iam         = "%(url)s"
    sts         = "%(url)s"
  }
  %(more)s
}
"""


@contextmanager
def running_tofu(program, folder, region, url):
    """One provider process serves every command. Else each would start it thrice, at seconds a time."""
    (binary,) = (program.parents[1] / "plugins").glob("*/hashicorp/aws/*/*/terraform-provider-aws*")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    environment |= {"TF_CLI_CONFIG_FILE": os.devnull, "TF_INPUT": "0", "TF_CLI_ARGS": "-no-color"}
    with subprocess.Popen(
        [binary, "-debug"], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as provider:
        try:
            setting = next(line for line in provider.stdout if "TF_REATTACH_PROVIDERS=" in line)
            environment["TF_REATTACH_PROVIDERS"] = shlex.split(setting)[0].partition("=")[2]
            yield Tofu(program, folder, {"region": region, "url": url}, environment)
        finally:
            provider.kill()


class Tofu:
    def __init__(self, program, folder, place, environment):
        self.folder, self._program, self._place, self._environment = folder, program, place, environment
        folder.mkdir()
        self.configure_provider()

    def configure_provider(self, more=""):
        self.write("provider.tf", REQUIREMENTS + PROVIDER % (self._place | {"more": more}))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def run(self, *arguments):
        done = subprocess.run(
            [self._program, *arguments],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def plan(self, name):
        """The path of its JSON."""
        self.run("plan", "-out=saved")
        self.write(name, self.run("show", "-json", "saved"))
        return self.folder / name
