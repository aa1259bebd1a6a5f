"""Validates the reports in a file, one a line, against a JSON Schema, and prints each violation."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

schema = json.loads(Path(sys.argv[1]).read_text())
Draft202012Validator.check_schema(schema)
# The published schema allows for later fields. Today's reports must have none that it lacks.
for message in [schema, *schema["$defs"].values()]:
    message["additionalProperties"] = False
validator = Draft202012Validator(schema)
for line in Path(sys.argv[2]).read_text().splitlines():
    for error in validator.iter_errors(json.loads(line)):
        print(error.json_path, error.message[:200])
