"""Write references.json from whichever DevDyn this interpreter imports. See README.md."""

import json

from regression.cases import CASES, REFERENCES_PATH, compute_in_subprocess

if __name__ == "__main__":
    results = compute_in_subprocess(CASES)
    # One line for each case, so that a diff names the cases that changed.
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    REFERENCES_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
