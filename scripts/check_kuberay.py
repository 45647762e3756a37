"""Check examples/clusters/kuberay.yaml against KubeRay's schema of a RayJob. It needs no Kubernetes.

    .venv/bin/python -m scripts.check_kuberay PATH/TO/ray.io_rayjobs.yaml

The file is in KubeRay's repository, under ray-operator/config/crd/bases. `kubectl get crd rayjobs.ray.io -o yaml`
gives your cluster's own. Kubernetes can drop a field that the schema lacks, so here that is an error.
"""

import sys
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft4Validator

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/clusters/kuberay.yaml"


def closed(schema: dict[str, Any]) -> dict[str, Any]:
    """Copy a schema, so that an object may have only the fields that it lists."""
    copy = dict(schema)
    if "properties" in schema:
        copy["properties"] = {name: closed(inner) for name, inner in schema["properties"].items()}
        copy["additionalProperties"] = schema.get("x-kubernetes-preserve-unknown-fields", False)
    if "items" in schema:
        copy["items"] = closed(schema["items"])
    return copy


def faults(job: dict[str, Any], definition: dict[str, Any]) -> list[str]:
    group, versions = definition["spec"]["group"], definition["spec"]["versions"]
    schemas = {f"{group}/{version['name']}": version["schema"]["openAPIV3Schema"] for version in versions}
    if job["apiVersion"] not in schemas or job["kind"] != definition["spec"]["names"]["kind"]:
        return [f"The schema is not that of {job['apiVersion']} {job['kind']}."]
    errors = Draft4Validator(closed(schemas[job["apiVersion"]])).iter_errors(job)
    return [f"{error.json_path}: {error.message}" for error in errors]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if found := faults(yaml.safe_load(EXAMPLE.read_bytes()), yaml.safe_load(Path(sys.argv[1]).read_bytes())):
        sys.exit("\n".join(found))
    print(f"{EXAMPLE.name} passes the schema.")
