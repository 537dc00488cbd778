"""deploy/kubernetes.yaml, as a real kube-apiserver and the command line see it."""

from pathlib import Path

import pytest
import typer
from ruamel.yaml import YAML

from bot.cli.app import app
from tests.support.apiserver import ROLES, running_apiserver

OBJECTS = {
    each["kind"]: each for each in YAML(typ="safe").load_all(Path(ROLES.parents[1], "kubernetes.yaml"))
}
POD = OBJECTS["Deployment"]["spec"]["template"]


def test_the_pod_runs_a_valid_command_on_the_port_that_it_declares():
    (container,) = POD["spec"]["containers"]
    name, *arguments = container["args"]
    given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert given["listen"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"


def test_the_shipped_roles_are_bound_to_the_pods_account():
    bound = [subject for role in YAML(typ="safe").load_all(ROLES) for subject in role.get("subjects", ())]
    account = POD["spec"]["serviceAccountName"], OBJECTS["Deployment"]["metadata"]["namespace"]
    assert {(subject["name"], subject["namespace"]) for subject in bound} == {account}


@pytest.mark.services
def test_a_real_api_server_accepts_it_under_the_restricted_pod_standard(service_program, tmp_path):
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": POD["metadata"] | {"name": "one"},
        "spec": POD["spec"],
    }
    with running_apiserver(service_program, tmp_path) as server:
        for each in (*OBJECTS.values(), pod):
            api = "/api/v1" if each["apiVersion"] == "v1" else f"/apis/{each['apiVersion']}"
            scope = "" if each["kind"] == "Namespace" else "/namespaces/poolwarden"
            answer = server.call("POST", f"{api}{scope}/{each['kind'].lower()}s?fieldValidation=Strict", each)
            assert (answer.status_code, answer.headers.get("Warning")) == (201, None)
