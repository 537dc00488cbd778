import json

import pytest

from bot.cli.main import main
from tests.support.spec_files import pool


class Tree:
    """A root with no Git around it, and the two commands run on it."""

    def __init__(self, folder, capsys):
        self.folder, self.file, self._capsys = folder, folder / "given.json", capsys
        (folder / "pools").mkdir()
        (folder / "poolwarden.yaml").write_text("owner: fleet\n")

    def spec(self, *lines, name="web", **at):
        (self.folder / f"pools/{name}.yaml").write_text(pool(*lines, name=name, **at))

    def specs(self):
        return {file.stem: file.read_text() for file in self.folder.glob("pools/**/*.yaml")}

    def run(self, verb, document, *flags):
        self.file.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
        self.code = main([verb, "terraform", str(self.file), "--path", str(self.folder), *flags])
        self.out, self.err = self._capsys.readouterr()
        return self.out + self.err

    def check(self, plan, *flags):
        """Each conflict as "ADDRESS ATTRIBUTE EFFECT"."""
        self.run("check", plan, "--format=json", *flags)
        self.result = json.loads(self.out)
        conflicts = self.result["conflicts"]
        assert (self.result["errors"], self.code) == ([], 2 if conflicts else 0)
        return [f"{each['address']} {each['attribute']} {each['effect']}" for each in conflicts]


@pytest.fixture
def tree(tmp_path, capsys):
    return Tree(tmp_path, capsys)
