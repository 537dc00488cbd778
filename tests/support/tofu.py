"""A real OpenTofu with the real AWS provider, which reach only the given endpoint."""

import os
import subprocess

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


class Tofu:
    def __init__(self, program, folder, region, url):
        self.folder, self._program, self._place = folder, program, {"region": region, "url": url}
        folder.mkdir()
        self.configure_provider()
        # Where init would link the provider. It would also checksum 800 MB, as would each later command.
        plugins = program.parents[1] / "plugins"
        (binary,) = plugins.glob("*/hashicorp/aws/*/*/terraform-provider-aws*")
        overrides = f'"registry.terraform.io/hashicorp/aws" = "{binary.parent}"'
        (folder / "cli.tfrc").write_text(f"provider_installation {{\ndev_overrides {{\n{overrides}\n}}\n}}")

    def configure_provider(self, more=""):
        self.write("provider.tf", REQUIREMENTS + PROVIDER % (self._place | {"more": more}))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def run(self, *arguments):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        environment |= {"TF_CLI_CONFIG_FILE": "cli.tfrc", "TF_INPUT": "0", "TF_CLI_ARGS": "-no-color"}
        done = subprocess.run(
            [self._program, *arguments],
            cwd=self.folder,
            env=environment,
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
