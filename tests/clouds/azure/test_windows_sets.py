"""Creating a Windows scale set, whose password comes from the environment."""

import json
from dataclasses import replace

import pytest

from bot.clouds.azure.failures import describe_error
from bot.clouds.azure.passwords import Passwords
from bot.clouds.azure.scale_set_model import creation_body, profile_of
from bot.core.errors import Refused
from bot.core.model.steps import Create, UpdateModel
from bot.sandbox.azure.arm import ArmError
from bot.sandbox.azure.os_profile import take_password
from bot.sandbox.azure.service import LOCATION
from tests.support.azure import PASSWORD, VARIABLE, windows_template


def creation(name="win"):
    return Create(LOCATION, name, {}, 1, UpdateModel(), blueprint=windows_template())


@pytest.mark.parametrize(
    "system",
    [
        {"computerNamePrefix": "win"},
        {"computerNamePrefix": "win", "adminPassword": "onlyletters"},
        {"computerNamePrefix": "win", "adminPassword": {"fromEnv": VARIABLE}},
        {"computerNamePrefix": "x" * 10, "adminPassword": PASSWORD},
        {"computerNamePrefix": "123", "adminPassword": PASSWORD},
    ],
)
def test_the_sandbox_refuses_what_azure_does(system):
    with pytest.raises(ArmError):
        take_password({"osProfile": {"windowsConfiguration": {}, **system}})


def test_the_password_goes_to_azure_and_stays_out_of_the_step(bench):
    bench.clients.passwords = Passwords({VARIABLE: PASSWORD + "\n"})
    names = ("123", "winapp-east-prod01", "winapp-west-prod01")
    for step in map(creation, names):
        bench.create(step)
        assert step.blueprint == windows_template()
    made = [bench.fleet.group(name) for name in names]
    assert {group.admin_password for group in made} == {PASSWORD}
    assert (
        len({group.properties["virtualMachineProfile"]["osProfile"]["computerNamePrefix"] for group in made})
        == 3
    )


@pytest.mark.parametrize(
    ("value", "words"),
    [("", "isn't set"), ("Sh0rt", "8 to 123"), ("Aa1" * 42, "8 to 123"), ("Aa1\0" * 3, "8 to")],
)
def test_without_a_usable_password_the_preflight_passes_and_nothing_is_sent(bench, value, words):
    bench.clients.passwords = Passwords({VARIABLE: value})
    assert bench.scale_sets.preflight_create(creation()) == []
    with pytest.raises(Refused, match=f"{VARIABLE}.*{words}") as refused:
        bench.create(creation())
    assert (bench.scale_sets.missing_secrets(creation()), bench.writes) == ([str(refused.value)], [])


def test_the_preflight_names_what_azure_would_refuse(bench):
    step = creation()
    del profile_of(step.blueprint)["osProfile"]["adminPassword"]
    assert "fromEnv" in bench.scale_sets.preflight_create(step)[0]
    step = replace(creation("x" * 36), blueprint=bench.azure.template(flexible=True))
    assert "Shorten createAs" in bench.scale_sets.preflight_create(step)[0]


def test_a_generated_name_keeps_its_own_hash_in_the_prefix():
    assert (
        profile_of(creation_body(creation("frontend-1a2b3c")))["osProfile"]["computerNamePrefix"]
        == "fro1a2b3c"
    )


def test_azures_echo_is_cut_before_the_message_is_tidied_or_shortened(bench):
    weak = 'planted  "weak"'
    bench.clients.passwords = Passwords({VARIABLE: weak})
    with pytest.raises(Refused, match=r"password \*\*\* must be"):
        bench.create(creation())
    for message in ("x" * 592 + weak, json.dumps({"adminPassword": weak})):
        assert "planted" not in describe_error({"details": [{"message": message}]})
