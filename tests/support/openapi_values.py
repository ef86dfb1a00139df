"""Seeded values for an OpenAPI document's own schemas, generated without the product's code."""

from functools import reduce

FORMAT_VALUES = {
    "date": "2026-03-01",
    "date-time": "2026-03-01T09:30:00Z",
    "email": "a+b@example.test",
    "uri": "http://example.test/a?b=c&d",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "byte": "YWI/Pz4+",
}
TEXT_ALPHABET = "abXY019 &=+%#?/:;,'\"\\é日"
TOKEN_ALPHABET = "abcXYZ019"
MAX_OPTIONAL_DEPTH = 3
MAX_DEPTH = 8


def resolve(document, node):
    while "$ref" in node:
        node = reduce(dict.__getitem__, node["$ref"].split("/")[1:], document)
    return node


class ValueGenerator:
    """`optional_rate` is the probability that an optional parameter or property has a value."""

    def __init__(self, document, rng, optional_rate):
        self.document = document
        self.rng = rng
        self.optional_rate = optional_rate

    def include_optional(self, depth=0):
        return depth < MAX_OPTIONAL_DEPTH and self.rng.random() < self.optional_rate / (depth + 1)

    def generate(self, node, alphabet, depth=0):
        schema = self.merge_parts(node)
        if branches := schema.get("oneOf") or schema.get("anyOf"):
            return self.generate(self.rng.choice(branches), alphabet, depth)
        kind = schema.get("type", "object" if "properties" in schema else "string")
        if "enum" in schema and kind != "array":
            return self.rng.choice(schema["enum"])
        match kind:
            case "object":
                return self.generate_object(schema, alphabet, depth)
            case "array":
                length = max(schema.get("minItems", 0), min(schema.get("maxItems", 2), 2))
                return [self.generate(schema["items"], alphabet, depth + 1) for _ in range(length)]
            case "boolean":
                return self.rng.random() < 0.5
            case "integer" | "number":
                minimum = int(schema.get("minimum", 1))
                return self.rng.randint(minimum, int(schema.get("maximum", minimum + 500)))
        if schema.get("format") in FORMAT_VALUES:
            return FORMAT_VALUES[schema["format"]]
        length = max(schema.get("minLength", 0), min(schema.get("maxLength", 6), 6))
        return "".join(self.rng.choices(alphabet, k=length))

    def generate_object(self, schema, alphabet, depth):
        properties = schema.get("properties", {})
        if not properties and schema.get("additionalProperties") is not False:
            values = schema.get("additionalProperties")
            return {
                "key": self.generate(
                    values if isinstance(values, dict) else {}, alphabet, depth + 1
                )
            }
        writable = [
            name
            for name, field in properties.items()
            if not resolve(self.document, field).get("readOnly")
        ]
        required = schema.get("required", ())
        names = [name for name in writable if name in required or self.include_optional(depth)]
        if not names and depth < MAX_DEPTH:
            names = writable[:1]  # A URL or a form cannot express an empty object.
        return {name: self.generate(properties[name], alphabet, depth + 1) for name in names}

    def merge_parts(self, node):
        schema = resolve(self.document, node)
        for part in map(self.merge_parts, schema.get("allOf", ())):
            properties = part.get("properties", {}) | schema.get("properties", {})
            required = [*part.get("required", ()), *schema.get("required", ())]
            schema = (
                part
                | schema
                | ({"properties": properties, "required": required} if properties else {})
            )
        return schema
