"""Prints docs/onnx-operators.md from the library's own table. It needs `tensel` and `onnx`."""

import onnx
import tensel


def page() -> str:
    supported = tensel.onnx.supported_operators()
    newest = max(last for _, last in supported.values())
    first_versions: dict[str, int] = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain and schema.since_version <= newest:
            earlier = first_versions.get(schema.name, newest)
            first_versions[schema.name] = min(earlier, schema.since_version)
    missing = sorted(first_versions.keys() - supported.keys())
    rows = [
        f"| {name} | {max(first, first_versions.get(name, first))} to {last} |"
        for name, (first, last) in supported.items()
    ]
    lines = [
        "# ONNX operators",
        "",
        "`scripts/onnx_operators.py` writes this page.",
        "",
        f"These {len(missing)} operators of the default domain are refused: {', '.join(missing)}.",
        "",
        f"These {len(rows)} load:",
        "",
        "| operator | opsets |",
        "|---|---|",
    ]
    return "\n".join(lines + rows)


if __name__ == "__main__":
    print(page())
