"""Rewrites the `config` part of the chart's schema from the settings: python -m tests.deploy.values_schema"""

import json

from tests.deploy.artefacts import CHART
from worker.settings.schema import Settings

PATH = CHART / "values.schema.json"


def config_schema():
    """Only the keys. The worker judges the values, which it accepts in more forms than a schema can say."""
    whole = Settings.model_json_schema()

    def keys(schema):
        if "$ref" in schema:
            return keys(whole["$defs"][schema["$ref"].rpartition("/")[2]])
        if "anyOf" in schema:
            return next(filter(None, map(keys, schema["anyOf"])), {})
        if "properties" in schema:
            members = {name: keys(member) for name, member in schema["properties"].items()}
            return {"type": ["object", "null"], "additionalProperties": False, "properties": members}
        if isinstance(schema.get("additionalProperties"), dict) and (
            each := keys(schema["additionalProperties"])
        ):
            return {"type": ["object", "null"], "additionalProperties": each}
        return {}

    return keys(whole)


if __name__ == "__main__":
    schema = json.loads(PATH.read_text())
    schema["properties"]["config"] = config_schema()
    PATH.write_text(json.dumps(schema, indent=2) + "\n")
