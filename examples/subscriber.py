"""Follows sigtag's reports on Kafka, and takes each incident to a checked conclusion.

    pip install confluent-kafka
    python examples/subscriber.py --brokers localhost:9092 --url http://127.0.0.1:7411

An agent would read the skills and think in `conclude`. This one only repeats what the evidence shows.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from confluent_kafka import Consumer

Json = dict[str, Any]


def new_reports(consumer: Consumer) -> Iterator[Json]:
    """Delivery is at least once, so only a cluster's highest sequence is news."""
    highest: dict[str, int] = {}
    while True:
        message = consumer.poll(1.0)
        if message is None:
            continue
        if message.error():
            print(message.error(), file=sys.stderr)
        elif value := message.value():
            report: Json = json.loads(value)
            cluster = report["evidence_inventory"]["cluster"]["id"]
            if report["sequence"] > highest.get(cluster, 0):
                highest[cluster] = report["sequence"]
                yield report


def ask(url: str, body: Json | None = None) -> Json:
    request = Request(url, None if body is None else json.dumps(body).encode())
    if token := os.environ.get("SIGTAG_TOKEN"):
        request.add_header("Authorization", f"Bearer {token}")
    with urlopen(request, timeout=60) as response:
        answer: Json = json.load(response)
    return answer


def conclude(api: str, cluster: str, window: Json) -> Json:
    # Slow logs arrive late, so the window may hold more by now than its report on Kafka did.
    report = ask(f"{api}/report?{urlencode(window)}")
    routed = report["fault_classification"]
    primary = routed["primary"] or {"class": "unknown", "matched_tags": []}
    refs = {tag["evidence_ref"] for tag in report["signal_tags"] if tag["id"] in primary["matched_tags"]}
    specialists = [own["name"] for own in routed["specialists"] if own["required"] and own["state"] == "available"]

    finding = "The tags fit the class; no statement stands out."
    statements = ask(f"{api}/query", {"evidence_ref": "slow_query/statements", **window})
    if statements["status"] == "ok":
        finding = f"The tags fit the class; the heaviest statement is {statements['rows'][0]['sql_digest']}."
        refs.add("slow_query/statements")
    return {
        "cluster": cluster,
        "time_window": window,
        "fault_classification": {"primary": primary},
        "selected_diagnosis_skills": (routed["next_skill"][:1] or ["diagnoses/unknown.md"]) + specialists,
        "loading_gaps": routed["loading_gaps"],
        "root_cause": finding,
        "supporting_evidence": sorted(refs),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Takes each incident on sigtag's topic to a checked conclusion.")
    parser.add_argument("--brokers", default="localhost:9092")
    parser.add_argument("--topic", default="sigtag.tags")
    parser.add_argument("--url", default="http://127.0.0.1:7411")
    parser.add_argument("--once", action="store_true", help="stop after one conclusion, with status 0 if it passed")
    options = parser.parse_args()

    # The topic is compacted, so reading it from its start gives every cluster's present state.
    settings = {"group.id": "example-agent", "auto.offset.reset": "earliest", "enable.auto.commit": "false"}
    consumer = Consumer({"bootstrap.servers": options.brokers, **settings})
    consumer.subscribe([options.topic])
    done: set[tuple[str, str]] = set()
    try:
        for report in new_reports(consumer):
            inventory, primary = report["evidence_inventory"], report["fault_classification"]["primary"]
            window = {name: inventory["time_window"][name] for name in ("start", "end")}
            if not primary or (report["incident"]["id"], primary["class"]) in done:
                continue
            cluster = inventory["cluster"]["id"]
            api = f"{options.url}/api/v1/clusters/{quote(cluster, safe='')}"
            try:
                conclusion = conclude(api, cluster, window)
                verdict = ask(f"{api}/verify", conclusion)
            except HTTPError as refusal:
                print(f"{report['id']}: {refusal.read().decode()}", file=sys.stderr)
                continue
            done.add((report["incident"]["id"], primary["class"]))
            print(json.dumps({"report": report["id"], "conclusion": conclusion, "verdict": verdict}), flush=True)
            if options.once:
                return 0 if verdict["passed"] else 1
    finally:
        consumer.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())
