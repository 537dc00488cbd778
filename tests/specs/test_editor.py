import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.errors import EditError
from bot.specs import editor
from bot.specs.loader import YamlSpecs
from tests.support.spec_files import AKS, MemoryTree, load, load_pools, pool

HERE = Path(__file__).parent
CASES = sorted(path.name for path in (HERE / "before").iterdir())
WAYS_TO_SAVE = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}


def edit(content, edits):
    return YamlSpecs().edit("pools/web.yaml", content, edits)


def case(name):
    before, after = ((HERE / folder / name).read_text("utf-8") for folder in ("before", "after"))
    return before, json.loads(before.splitlines()[0].removeprefix("# edit:")), after


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("name", CASES)
def test_before_becomes_after_and_then_stays(name, way):
    before, edits, after = case(name)
    save = WAYS_TO_SAVE[way]
    assert edit(save(before), edits) == save(after)
    assert edit(save(after), edits) == save(after)


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"a": {"sku": ["t3.nano"]}}, "would change pool 'b'"),
        ({"a": {"cloudName": "x"}}, "would change pool 'b'"),
        ({"b": {"min": 9}}, "above max"),
        ({"b": {"subnets": []}}, "empty"),
        ({"b": {"settings.x": 1}}, "only eks and aks"),
        ({"b": {"policy": "enforce"}}, "not a field"),
        ({"z": {"count": 1}}, "0 pools"),
    ],
)
def test_an_edit_that_would_do_harm_is_refused(edits, words):
    with pytest.raises(EditError, match=words):
        edit(case("local-overrides.yaml")[0].encode(), edits)


def test_many_pools_are_edited_in_one_call():
    names = [f"p{number}" for number in range(200)]
    before = "---\n".join(pool(name=name) for name in names)
    after = "---\n".join(pool(f"cloudName: {name}-1", name=name) for name in names)
    assert edit(before.encode(), {name: {"cloudName": f"{name}-1"} for name in names}) == after.encode()


LIST_STYLES = [
    lambda items: f" [{', '.join(items)}]",
    lambda items: f" [ {' ,'.join(items)}, ]",
    lambda items: " '" + ",".join(items) + "'",
    lambda items: "".join(f"\n- {item} # about {item}" for item in items),
    lambda items: " [" + "".join(f'\n  "{item}", # about {item}' for item in items) + "\n]",
    lambda items: " [" + ", # a, note\n  ".join(items) + "]",
]


@given(st.data(), st.sampled_from(["sku", "subnets"]), st.sampled_from(LIST_STYLES))
def test_a_list_edit_changes_only_its_own_value_and_bytes(data, field, style):
    names = [f"m{n}.large" if field == "sku" else f"subnet-{n}" for n in range(5)]
    old, new = (data.draw(st.lists(st.sampled_from(names), min_size=1, unique=True)) for _ in range(2))
    head, tail = pool("# 🚀") + f"{field}:", "\n\n# next\ncount:  3\n---\n" + pool(name="zed")
    before = head + style(old) + tail
    after = edit(before.encode(), {"web": {field: new}}).decode()
    assert after.startswith(head) and after.endswith(tail)
    if field == "subnets":
        new = [name for name in old if name in new] + [name for name in new if name not in old]
    (web, zed), (web_after, zed_after) = load_pools(before), load_pools(after)
    assert web_after == replace(web, **{field: tuple(new)})
    assert replace(zed_after, source=zed.source) == zed
    for name in new:
        assert (f"# about {name}" in after) == (f"# about {name}" in before)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**12), 10**12) | st.floats(-1e20, 1e20) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "on", "<<", "1", "x y: z", ""]), inner, max_size=3)
    ),
    max_leaves=6,
)
SETTINGS = [
    AKS,
    AKS.replace("}", ", settings: {x: {a: 1, b: [2]}}}"),
    "eks:\n  region: eu-west-1\n  cluster: c\n  settings:\n"
    "    x:\n      a:\n      - b: 1\n        c: 2\n      b: |\n        t\n",
]


@given(st.sampled_from(SETTINGS), st.lists(JSON, min_size=1, max_size=3))
def test_a_setting_takes_any_json_value(block, values):
    content = pool("count: 1 # end", at=block).encode()
    for value in values:
        content = edit(content, {"web": {"settings.x": value}})
        assert load_pools(content)[0].settings == {"x": value}
        assert content.endswith(b"\ncount: 1 # end\n")


@given(st.sampled_from(CASES), st.data())
def test_a_damaged_file_is_reported_and_is_edited_or_refused(name, data):
    text, edits, _ = case(name)
    at = data.draw(st.integers(text.index("\n"), len(text)))
    damage = data.draw(st.text(" \n\t:-#[]{},&*!|>'\"?%\\\x00a", max_size=3))
    content = (text[:at] + damage + text[at + data.draw(st.integers(0, 3)) :]).encode()
    before = load({"pools/web.yaml": content})
    try:
        after = load({"pools/web.yaml": edit(content, edits)})
    except EditError as error:
        assert str(error).startswith("pools/web.yaml")
    else:
        assert {each.name for each in after.pools} >= {each.name for each in before.pools}


def test_edits_to_one_text_share_a_parse_and_nothing_else(monkeypatch):
    parses = Mock(wraps=editor.parse_nodes)
    monkeypatch.setattr(editor, "parse_nodes", parses)
    text = "---\n".join(pool("count: 2", name=name) for name in ("left", "right"))
    left, right = (edit(text.encode(), {name: {"count": 7}}).decode() for name in ("left", "right"))
    assert left == pool("count: 7", name="left") + "---\n" + pool("count: 2", name="right")
    assert right == pool("count: 2", name="left") + "---\n" + pool("count: 7", name="right")
    assert parses.call_count == 1


def test_an_edit_is_remembered_for_as_long_as_each_pass_asks_for_it(monkeypatch):
    made = Mock(wraps=editor.edit_file)
    monkeypatch.setattr(editor, "edit_file", made)
    specs, content = YamlSpecs(), pool("count: 2").encode()

    def run_pass(count):
        specs.load(MemoryTree({}))
        assert (
            specs.edit("pools/a.yaml", content, {"web": {"count": count}}) == pool(f"count: {count}").encode()
        )
        return made.call_count

    assert [run_pass(count) for count in (3, 3, 3, 4, 3)] == [1, 1, 1, 2, 3]
