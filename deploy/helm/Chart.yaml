apiVersion: v2
name: sigtag
description: Signal tags and candidate fault classes for TiDB fleets
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
