"""deploy/k8s on a real API server, and each workload's own command as a local process."""

import json
from copy import deepcopy
from datetime import timedelta

import httpx
import msgspec
import pytest

from makoflow.as4.pki import CRLS, TRUST, Pki
from makoflow.clock import system_clock
from makoflow.streams.embedded.node import free_ports
from tests import postgres
from tests.deploy.manifests import (
    BASE,
    COMPONENTS,
    PRODUCTION,
    ROLES,
    as_job,
    container,
    of_kind,
    overlay,
    pod,
    render,
    workloads,
)
from tests.drills.control_plane import control_plane
from tests.drills.local_site import local_site
from tests.partner import Inbox
from tests.processes import Site, as4_tables
from tests.samples import ANMELDUNG, CONFIRM, LF, MALO, NB, anmeldung, delivered, interchange
from tests.waiting import eventually

pytestmark = pytest.mark.timeout(600)

OPERATORS = ("kafka.strimzi.io", "postgresql.cnpg.io", "keda.sh", "monitoring.coreos.com")


class TestOnAnApiServer:
    @pytest.fixture(scope="class")
    @staticmethod
    def kubectl(tmp_path_factory):
        with control_plane(tmp_path_factory.mktemp("kubernetes")) as kubectl:
            kubectl("apply", "--kustomize", BASE)
            eventually(lambda: kubectl.list("serviceaccounts"))
            yield kubectl

    @pytest.fixture(autouse=True)
    def base(self, kubectl):
        """Now that the namespace has its labels, a pod template that breaks them would draw a warning."""
        kubectl("delete", "deployments,statefulsets,jobs", "--all")
        eventually(lambda: not kubectl.list("pods"))
        kubectl("apply", "--kustomize", BASE)

    def test_the_controllers_get_every_pod_and_volume_admitted(self, kubectl):
        for role, workload in workloads(render(BASE)).items():
            pods = await_pods(kubectl, role, workload["spec"]["replicas"])

            if workload["kind"] == "StatefulSet":
                assert {f"data-{name}" for name in pods} <= kubectl.list("persistentvolumeclaims").keys()

    def test_a_pod_that_breaks_the_restricted_level_is_noticed(self, kubectl):
        bad = deepcopy(workloads(render(BASE))["gateway"])
        del container(bad)["securityContext"]["capabilities"]

        warned = kubectl.attempt("apply", "--dry-run=server", "--filename=-", input=json.dumps(bad))
        refused = kubectl.attempt("create", "--filename=-", input=as_pod(bad))

        assert 'Warning: would violate PodSecurity "restricted:latest"' in warned.stderr
        assert refused.returncode
        assert 'violates PodSecurity "restricted:latest"' in refused.stderr

    @pytest.mark.parametrize("name", [*COMPONENTS, "production"])
    def test_the_built_in_kinds_of_an_overlay_apply_over_the_base(self, kubectl, tmp_path, name):
        manifests = render(PRODUCTION if name == "production" else overlay(tmp_path, components=[name]))
        built_in = [each for each in manifests if not each["apiVersion"].startswith(OPERATORS)]

        items = {"apiVersion": "v1", "kind": "List", "items": built_in}
        kubectl("apply", "--filename=-", input=json.dumps(items))

        for workload in of_kind(manifests, "Deployment", "StatefulSet").values():
            kubectl("create", "--dry-run=server", "--filename=-", input=as_pod(workload))

    def test_a_changed_configuration_replaces_workers_that_are_not_ready(self, kubectl, tmp_path):
        """As old ones are after `upgrade_needed`. Only the new ones are reported ready here."""
        old = await_pods(kubectl, "workflows", 2)
        config = (BASE / "makoflow.toml").read_text() + "[fristen]\none_off_days = [2027-06-04]\n"

        kubectl("apply", "--kustomize", overlay(tmp_path, config=config))

        conditions = [{"type": "Ready", "status": "True", "lastTransitionTime": "2000-01-01T00:00:00Z"}]
        status = json.dumps({"status": {"phase": "Running", "conditions": conditions}})
        for name in sorted(old, reverse=True):

            def is_replaced(name=name):
                found = kubectl.list("pods").get(name)
                return found and found["metadata"]["uid"] != old[name]["metadata"]["uid"]

            eventually(is_replaced)
            kubectl("patch", "pod", name, "--subresource=status", "--type=merge", f"--patch={status}")
        kubectl("rollout", "status", "statefulset/makoflow-workflows", "--timeout=60s")

    def test_a_job_gets_its_pod_while_all_else_is_stopped(self, kubectl, tmp_path):
        kubectl("apply", "--kustomize", overlay(tmp_path, components=["stopped"]))
        eventually(lambda: not kubectl.list("pods"))
        admin = kubectl("get", "deployment", "makoflow-admin", "--output=json")

        made = as_job(admin, "--claim", "backups", "--image", "makoflow:next", "backup", "backups/today")
        kubectl("create", "--filename=-", input=made.stdout)

        (found,) = await_pods(kubectl, "job", 1).values()
        (only,) = found["spec"]["containers"]
        assert (only["image"], only["args"]) == ("makoflow:next", ["backup", "backups/today"])


def await_pods(kubectl, role, count):
    selector = f"app.kubernetes.io/component={role}"
    return eventually(lambda: len(pods := kubectl.list("pods", selector)) == count and pods)


def as_pod(workload):
    spec = deepcopy(pod(workload))
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        spec["volumes"].append(
            {"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "any"}}
        )
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "any"}, "spec": spec})


@pytest.mark.skipif(not postgres.binaries(), reason="PostgreSQL is not installed")
class TestAsLocalProcesses:
    def test_the_base_completes_a_switch_stops_in_time_and_can_be_restored(self, tmp_path):
        (backups := tmp_path / "backups").mkdir()
        config = (BASE / "makoflow.toml").read_text() + '[network]\nallow = ["127.0.0.1"]\n'
        own = overlay(tmp_path / "overlay", config=config)
        with local_site(tmp_path, render(own), {"backups": backups}) as site, Inbox() as inbox:
            untouched = {role: each.read_only_files() for role, each in site.pods.items()}
            site.start()
            site.makoflow("partner", "set", LF, "--url", inbox.url)

            with erp(site) as api:
                api.post("/v1/interchanges", content=interchange("R1", anmeldung())).raise_for_status()
                confirm(api)
                eventually(lambda: {("312", "V1"), ("55002", "V1")} <= set(delivered(inbox)))
                eventually(lambda: api.get("/v1/kpis").json()["processes"], 120)

            for role in ROLES:
                assert "makoflow_" in httpx.get(site.pods[role].url("probe") + "/metrics", timeout=30).text
            site.makoflow("doctor")
            site.job("migrate")
            assert all(each.process.poll() is None for each in site.pods.values())
            assert {role: each.terminate() for role, each in site.pods.items()} == dict.fromkeys(site.pods, 0)
            assert {role: each.read_only_files() for role, each in site.pods.items()} == untouched

            site.job("verify")
            assert "Wrote" in site.job("--claim", "backups", "backup", "backups/today")

        strimzi = render(overlay(tmp_path / "overlay", components=["strimzi"]))
        with local_site(tmp_path / "new", strimzi, {"backups": backups}) as site:
            site.job("--claim", "backups", "restore", "backups/today")
            site.job("verify")
            assert site.makoflow("keys", "list").split()[0] == "erp"

    def test_with_as4_strimzi_and_postgres_a_supplier_gets_its_switch(self, tmp_path):
        pki, (port,) = Pki(tmp_path / "pki", since := system_clock() - timedelta(hours=1)), free_ports(1)
        ours, theirs = (pki.enrol(each, f"https://localhost:{port}/as4", since) for each in (NB, LF))
        trust = {name: (pki.directory / name).read_text() for name in (*TRUST, *CRLS)}
        given = {
            "makoflow-as4": {each.name: each.read_text() for each in ours.iterdir()},
            "makoflow-as4-trust": trust | {"supplier.crt": (theirs / "encryption.crt").read_text()},
        }
        config = (PRODUCTION / "makoflow.toml").read_text().partition("[schemas]")[0]
        config = config.replace("[as4]\n", f"[as4]\ncrls = {[f'trust/{each}' for each in CRLS]}\n")
        config += f'[[partner]]\nmp_id = "{LF}"\ntransport = "as4"\ncertificates = ["trust/supplier.crt"]\n'
        config += '[network]\nallow = ["localhost"]\n'
        own = overlay(tmp_path / "overlay", components=["as4", "strimzi", "postgres"], config=config)
        (tmp_path / "supplier").mkdir()

        with local_site(tmp_path, render(own), given) as site:
            url = f"https://localhost:{site.pods['gateway'].ports['as4']}/as4"
            tables = as4_tables(pki.directory, port, {LF: "LF"}, {NB: url})
            site.start()
            with (
                Site(
                    tmp_path / "supplier", {}, bootstrap=site.kafka.bootstrap, prefix="lf.", parties=tables
                ) as lf,
                erp(site) as api,
            ):
                lf.up()
                site.makoflow("partner", "ping", LF)
                start = msgspec.to_builtins(ANMELDUNG) | {"partner": NB, "beginn": "2035-01-01"}
                lf.client.post("/v1/workflows/lieferbeginn-lf/start", json=start).raise_for_status()
                confirm(api)

                eventually(lambda: [each["status"] for each in lf.switches()] == ["accepted"])


def erp(site):
    key = site.makoflow("keys", "create", "erp").strip()
    url = site.pods["gateway"].url("http")
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=30)


def confirm(api):
    def switches(**filters):
        filters |= {"location": MALO, "workflow": "lieferbeginn-nb"}
        return api.get("/v1/processes", params=filters).raise_for_status().json()["items"]

    (process,) = eventually(lambda: switches(waiting="erp"), 120)
    path = f"/v1/workflows/lieferbeginn-nb/{process['id']}/confirm"
    api.post(path, json=msgspec.to_builtins(CONFIRM)).raise_for_status()
    eventually(lambda: switches(status="accepted"))
