#!/usr/bin/env python3
"""Installs the Helm chart on a real kube-apiserver under the restricted Pod Security level, then runs its pod.

usage: scripts/check-chart.py SIGTAG_BINARY [--kafka] [--crd FILE]

There is no kubelet and no image. The binary runs with the pod's arguments, variables, volumes and user, on a
read-only root. Everything happens in a network namespace that has only loopback, and ends with this script.
"""

import argparse
import base64
import copy
import http.client
import json
import os
import secrets
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sigtag/kubernetes/bin"
SANDBOX = [str(TOOLS / "bwrap"), "--die-with-parent", "--unshare-user"]
TOKENS = {name: secrets.token_hex(24) for name in ["admin", "sender", "reader", "operator"]}
NAMESPACE = "restricted"
# Relative paths are in the working folder, which is temporary.
KUBECTL = [str(TOOLS / "kubectl"), "--kubeconfig=kubeconfig", "--cache-dir=cache", f"--namespace={NAMESPACE}"]
HELM = [str(TOOLS / "helm"), "--kubeconfig=kubeconfig", f"--namespace={NAMESPACE}"]


def expect(holds: object, complaint: str) -> None:
    if not holds:
        for log in Path().glob("*.log"):
            print(f"---- {log} ----\n{log.read_text()[-2000:]}", file=sys.stderr)
        sys.exit(f"check-chart: {complaint}")


def run(command: list[str], given: object = None, refusal: str = "") -> str:
    """The command's output. It must succeed or, given a `refusal`, fail with those words."""
    ended = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True, check=False)
    is_right = ended.returncode != 0 and refusal in ended.stderr if refusal else ended.returncode == 0
    expect(is_right, f"{' '.join(command)}: expected {refusal or 'success'!r}, got {ended.stderr}")
    return ended.stdout


def start(name: str, command: list[str]) -> subprocess.Popen[bytes]:
    with open(f"{name}.log", "ab") as log:
        return subprocess.Popen(command, stdout=log, stderr=log)


def wait_for(what: str, process: subprocess.Popen[bytes], is_there: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not is_there():
        expect(process.poll() is None and time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.2)


def ask(scheme: str, port: int, path: str, token: str = "", body: object = None) -> tuple[int, str]:
    """The status and text of an answer from loopback. The status is 0 if there is none."""
    trust = ssl.create_default_context(cafile="ca.pem")
    # The throwaway authority has no key usage, on which newer Pythons insist.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    plain = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection = plain if scheme == "HTTP" else http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=trust)
    headers = {"Authorization": f"Bearer {TOKENS[token]}"} if token else {}
    try:
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    except (OSError, http.client.HTTPException):
        return 0, ""
    finally:
        connection.close()


def start_kubernetes() -> None:
    run([str(ROOT / "scripts/certificate"), "."])
    Path("tokens.csv").write_text(f"{TOKENS['admin']},admin,admin,system:masters\n")
    start("etcd", [str(TOOLS / "etcd"), "--data-dir=etcd", "--listen-peer-urls=http://127.0.0.1:2380",
                   "--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379"])
    server = start("kube-apiserver", [
        str(TOOLS / "kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
        "--tls-cert-file=server.pem", "--tls-private-key-file=key.pem", "--token-auth-file=tokens.csv",
        "--service-account-key-file=server.pem", "--service-account-signing-key-file=key.pem",
        "--service-account-issuer=https://127.0.0.1:6443", "--allow-privileged=true", "--watch-cache=false",
    ])
    cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": "ca.pem"}
    Path("kubeconfig").touch(mode=0o600)
    Path("kubeconfig").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": TOKENS["admin"]}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }))
    wait_for("kube-apiserver", server, lambda: ask("HTTPS", 6443, "/readyz", "admin")[0] == 200)

    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    items: list[object] = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}}]
    for name, data in {
        "sigtag-tokens": {name: secret for name, secret in TOKENS.items() if name != "admin"},
        "tls": {"tls.crt": Path("server.pem").read_text(), "tls.key": Path("key.pem").read_text()},
        "s3": {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"},
        "kafka": {"password": TOKENS["admin"], "ca.crt": Path("ca.pem").read_text()},
    }.items():
        items.append({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
    run([*KUBECTL, "create", "--validate=false", "--filename=-"], {"apiVersion": "v1", "kind": "List", "items": items})


def render(release: str, values: dict[str, Any], refusal: str = "") -> str:
    given = {"image": {"repository": "sigtag"}, **values}
    return run([*HELM, "template", release, str(ROOT / "deploy/helm"), "--values=-"], given, refusal)


def install(release: str, values: dict[str, Any]) -> Any:
    """Creates the chart's objects, refusing unknown fields, and returns its pod as the API server admitted it."""
    Path("rendered.yaml").write_text(render(release, values))
    created = run([*KUBECTL, "create", "--validate=strict", "--filename=rendered.yaml", "--output=name"])
    template = json.loads(run([*KUBECTL, "get", "deployment", release, "--output=json"]))["spec"]["template"]
    # Pod Security is enforced on pods alone, and there is no controller to make one.
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": release}, "spec": template["spec"]}
    create = [*KUBECTL, "create", "--dry-run=server", "--validate=false", "--filename=-", "--output=json"]
    privileged = copy.deepcopy(pod)
    privileged["spec"]["containers"][0]["securityContext"].update(privileged=True, allowPrivilegeEscalation=True)
    run(create, privileged, refusal='violates PodSecurity "restricted')
    admitted = json.loads(run(create, pod))["spec"]
    print(f"{release}: {len(created.split())} objects and the pod are admitted; a privileged pod is refused")
    return admitted


def contents(kind: str, name: str) -> dict[str, str]:
    data: dict[str, str] = json.loads(run([*KUBECTL, "get", kind, name, "--output=json"]))["data"]
    return {key: base64.b64decode(text).decode() if kind == "secret" else text for key, text in data.items()}


def container_command(release: str, pod: Any, binary: str) -> list[str]:
    """What a kubelet would do with the pod and the Dockerfile's image, in bubblewrap's words."""
    [container], user = pod["containers"], pod["securityContext"]
    command = [*SANDBOX, "--uid", str(user["runAsUser"]), "--gid", str(user["runAsGroup"]), "--clearenv"]
    command += ["--dev", "/dev", "--ro-bind", "/proc", "/proc", "--ro-bind", binary, "/sigtag"]
    for path in ["/usr", "/lib", "/lib64", "/etc/ssl"]:
        command += ["--ro-bind-try", path, path]
    for mount in container["volumeMounts"]:
        [volume] = [volume for volume in pod["volumes"] if volume["name"] == mount["name"]]
        folder = Path(release, mount["name"]).resolve()
        folder.mkdir(parents=True)
        files = contents("configmap", volume["configMap"]["name"]) if "configMap" in volume else {}
        files |= contents("secret", volume["secret"]["secretName"]) if "secret" in volume else {}
        for name, text in files.items():
            (folder / name).write_text(text)
        command += ["--ro-bind" if mount.get("readOnly") else "--bind", str(folder), mount["mountPath"]]
    variables = {variable["name"]: variable["value"] for variable in container.get("env", [])}
    for source in container.get("envFrom", []):
        variables |= contents("secret", source["secretRef"]["name"])
    for name, value in variables.items():
        command += ["--setenv", name, value]
    expect(container["securityContext"]["readOnlyRootFilesystem"], "the root is writable")
    return [*command, "--remount-ro", "/", "--chdir", "/var/lib/sigtag", "/sigtag", *container["args"]]


def exercise(release: str, pod: Any, binary: str) -> None:
    """Probes the pod, sends it a record, kills it, and finds the record's cluster after a restart."""
    [container], command = pod["containers"], container_command(release, pod, binary)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ["startup", "liveness", "readiness"]]
    scheme, port = probes[0]["scheme"], ports["http"]

    def is_ready() -> bool:
        return all(ask(probe["scheme"], ports[probe["port"]], probe["path"])[0] == 200 for probe in probes)

    def knows_cluster() -> bool:
        return '"id":"prod-1"' in ask(scheme, port, "/api/v1/clusters", "reader")[1]

    first = start(release, command)
    wait_for("the probes", first, is_ready)
    line = {"cluster": "prod-1", "instance": "tikv-0",
            "message": time.strftime('[%Y/%m/%d %H:%M:%S.000 +00:00] [INFO] [main.rs:1] ["ready"]', time.gmtime())}
    statuses = [ask(scheme, port, "/api/v1/ingest", token, line)[0] for token in ["", "reader", "sender"]]
    expect(statuses == [401, 403, 200], f"no token, a reader and a sender got {statuses}")
    first.kill()
    first.wait()
    while ask(scheme, port, "/healthz")[0]:
        time.sleep(0.1)
    second = start(release, command)
    wait_for("the cluster after a restart", second, lambda: is_ready() and knows_cluster())
    second.kill()
    print(f"{release}: the pod passes its probes over {scheme}, asks for tokens, and keeps its data through a kill")


def serve(script: str, **variables: str) -> str:
    """Starts one of the neighbouring servers, and returns its address."""
    server = subprocess.Popen([ROOT / "scripts" / script], stdout=subprocess.PIPE, text=True, env=os.environ | variables)
    address = server.stdout.readline().strip() if server.stdout else ""
    expect(address, f"scripts/{script} did not start")
    return address


def check(binary: str, with_kafka: bool, crd: str | None) -> None:
    start_kubernetes()
    mistakes: list[tuple[dict[str, Any], str]] = [
        ({"replicas": 3}, "replicas"),
        ({"mode": "kafka"}, "kafka.brokers"),
        ({"access": {"tokens": []}}, "allowUnauthenticated"),
        ({"kafka": {"properties": {"sasl.password": "in place"}}}, "sasl.password"),
        ({"serviceMonitor": {"enabled": True, "token": "sender"}}, "read role"),
    ]
    for values, cause in mistakes:
        render("sigtag", values, refusal=cause)
    for example in (ROOT / "docs/operations.md").read_text().split("```yaml\n")[1:]:
        Path("example.yaml").write_text(example.split("```")[0])
        options = ["--values=example.yaml", "--set=image.repository=sigtag"]
        run([*HELM, "template", "sigtag", str(ROOT / "deploy/helm"), *options])
    if crd:
        run([*KUBECTL, "create", f"--filename={crd}"])
        run([*KUBECTL, "wait", "--for=condition=Established", f"--filename={crd}"])
    monitor = {"serviceMonitor": {"enabled": bool(crd), "labels": {"release": "prometheus"}}}

    volume = install("sigtag", {"config": {"max_series_per_cluster": 3_000_000}, **monitor})
    exercise("sigtag", volume, binary)

    Path("password").write_text(TOKENS["admin"])
    brokers = serve("kafka", KAFKA_SECURE=os.getcwd(), TMPDIR=os.getcwd()) if with_kafka else "127.0.0.1:9092"
    endpoint = serve("s3", TMPDIR=os.getcwd()) if with_kafka else "http://127.0.0.1:8333"
    properties = {
        "security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "sigtag",
        "sasl.password": {"file": "/etc/sigtag/secrets/kafka/password"},
        "ssl.ca.location": "/etc/sigtag/secrets/kafka/ca.crt",
    }
    scaled = install("sigtag-kafka", {
        "mode": "kafka", "kafka": {"brokers": brokers, "properties": properties}, "secrets": ["kafka"],
        "s3": {"url": "s3://sigtag/chart", "endpoint": endpoint, "region": "us-east-1", "secretName": "s3"},
        "access": {"tlsSecretName": "tls"}, "networkPolicy": {"egress": [{"ports": [{"port": 9093}]}]},
        "nodeSelector": {"kubernetes.io/os": "linux"}, **monitor,
    })
    if with_kafka:
        exercise("sigtag-kafka", scaled, binary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, usage=argparse.SUPPRESS)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--kafka", action="store_true", help="also run the Kafka mode's pod, on Kafka and SeaweedFS")
    parser.add_argument("--crd", type=os.path.abspath, help="the ServiceMonitor's definition, to validate that too")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        return check(args.binary, args.kafka, args.crd)
    if not (TOOLS / "bwrap").exists():
        print("SKIPPED: the chart's check needs the tools that scripts/setup --tests fetches", file=sys.stderr)
        sys.exit(1 if os.environ.get("CI") else 0)
    isolated = [*SANDBOX, "--unshare-net", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        return print("SKIPPED: the chart's check needs user namespaces, which this machine refuses", file=sys.stderr)
    for script in ["kafka", "s3"] if args.kafka else []:
        run([str(ROOT / "scripts" / script), "--install"])
    with tempfile.TemporaryDirectory(prefix="sigtag-chart.") as folder:
        again = [sys.executable, "-u", str(Path(__file__).resolve()), "--inside", args.binary]
        again += ["--kafka"] * args.kafka + [f"--crd={args.crd}"] * bool(args.crd)
        sys.exit(subprocess.run([*isolated, "--chdir", folder, *again], check=False).returncode)


if __name__ == "__main__":
    main()
