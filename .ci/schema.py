"""The checks of `.ci/schema`."""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator  # type: ignore[import-untyped]
from jsonschema.exceptions import best_match  # type: ignore[import-untyped]

BUNDLE = Path(__file__).parent.parent / "experiments"
FOLDERS = {
    "experiment": "",
    "machine": "machines",
    "processor": "machines/processors",
    "device": "machines/devices",
    "published": "published",
}

GOOD = [
    ("experiment", ""),
    ("experiment", '[base]\n"wal.mmap.populate" = "on"\nwal.io = "open_datasync"'),
    ("experiment", '[base.wal]\n"mmap.populate" = true'),
    ("experiment", "[sweep]\nrun.server_sockets = [[0], [0, 1]]"),
    ("machine", 'extends = "skylake-2s"\n"cpu.sockets" = { value = 1, assumed = "" }'),
]
BAD = [
    ("experiment", "format = 2"),
    ("experiment", "[bse]"),
    ("experiment", "[base]\nworkload.cleints = 8"),
    ("experiment", "[base]\nworkload.clients = 0"),
    ("experiment", "[base]\nworkload.clients = [1, 2]"),
    ("experiment", '[base]\nbuffers.size = "5min"'),
    ("experiment", "[base]\nrun.duration = 60"),
    ("experiment", '[sweep]\n"wal.io" = ["fsync", "magic"]'),
    ("experiment", '[variants.a]\nlable = "A"'),
    ("experiment", "[[claims]]\nmin = 1"),
    ("experiment", '[[claims]]\nid = "a"\nmeasure = "size"'),
    ("experiment", '[[figures]]\nwhere = { varient = "a" }'),
    ("experiment", '[[figures]]\nkind = "pie"'),
    ("machine", "[hardware.cpu]\nsockets = 2"),
    ("machine", "[cpu]\nsockets = { value = 2 }"),
    ("machine", '[cpu]\nsockets = { value = 2, sourced = "a", assumed = "b" }'),
    ("processor", '[memory]\nsize = "1GiB"'),
    ("device", "[device]\ncolour = 1"),
    ("published", "writer = 1"),
    ("corpus", 'loads = {}\n[[sets]]\nname = "a"'),
]


def flushlab(*words: str) -> str:
    return subprocess.check_output([sys.argv[1], *words], text=True)


def as_toml(value: str) -> str:
    """A default as `keys` prints it, as a user would write it."""
    try:
        tomllib.loads(f"value = {value}")
    except tomllib.TOMLDecodeError:
        return json.dumps(value)
    return value


def good_files() -> list[tuple[str, str, str]]:
    """The name, kind and text of each."""
    files = [
        (str(path), kind, path.read_text())
        for kind, folder in FOLDERS.items()
        for path in sorted((BUNDLE / folder).glob("*.toml"))
    ]
    assert len(files) == len(json.loads(flushlab("list", "--json"))), (
        "some are left out"
    )
    with tempfile.TemporaryDirectory() as folder:
        flushlab("new", f"{folder}/starter.toml")
        files.append(
            ("the starter", "experiment", Path(folder, "starter.toml").read_text())
        )
    keys = json.loads(flushlab("keys", "--json"))
    defaults = "".join(f'"{key["key"]}" = {as_toml(key["default"])}\n' for key in keys)
    files.append(("every default", "experiment", f"[base]\n{defaults}"))
    files.append(("the corpus", "corpus", (BUNDLE / "corpus/corpus.toml").read_text()))
    return files + [(text, kind, text) for kind, text in GOOD]


def main() -> None:
    validators = {}
    for kind in [*FOLDERS, "corpus"]:
        schema = json.loads(flushlab("schema", kind))
        Draft7Validator.check_schema(schema)
        validators[kind] = Draft7Validator(schema)
    files, faults = good_files(), []
    for name, kind, text in files:
        if error := best_match(validators[kind].iter_errors(tomllib.loads(text))):
            faults.append(f"{name}: {list(error.absolute_path)}: {error.message[:300]}")
    for kind, text in BAD:
        if validators[kind].is_valid(tomllib.loads(text)):
            faults.append(f"this {kind} was accepted: {text!r}")
    if faults:
        sys.exit("\n".join(faults))
    print(f"Schemas: {len(files)} files accepted, {len(BAD)} mistakes refused")


if __name__ == "__main__":
    main()
