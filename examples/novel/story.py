"""Load stories from folders. A story with a fault is left out, and the fault names its file."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import yaml

from readroom.formats.encodings import decode

FIRST_SCENE = "intro"
YAML = (".yaml", ".yml")
PICTURES = (".png", ".jpg", ".jpeg")
NOTHING = ("", "~", "null")


class StoryError(Exception):
    def __init__(self, file: Path, fault: str):
        super().__init__(fault)
        self.file = file


@dataclass(frozen=True)
class Choice:
    id: str
    text: str
    next: str


@dataclass(frozen=True)
class Scene:
    id: str
    body_md: str
    choices: dict[str, Choice]
    file: Path
    picture: Path | None


@dataclass(frozen=True)
class Story:
    meta: dict[str, str]
    scenes: dict[str, Scene]


def load_stories(root: Path) -> tuple[dict[str, Story], list[str]]:
    """The stories that can be played, by folder name, and a line for each one that cannot."""
    stories, problems = {}, []
    for folder in _visible(root):
        if folder.is_dir():
            try:
                stories[_composed(folder.name)] = load_story(folder)
            except StoryError as error:
                problems.append(f"{error.file.relative_to(root).as_posix()}: {error}")
    return stories, problems


def load_story(folder: Path) -> Story:
    files = [*_visible(folder, YAML), *_visible(folder / "scenes", YAML)]
    meta_file = next((f for f in files if f.parent / f.stem == folder / "meta"), None)
    if meta_file is None:
        raise StoryError(folder / "meta.yaml", "is missing. It needs a title and an author.")
    fields = _read(meta_file)
    optional = [key for key in ("description", "language") if fields.get(key, "") not in NOTHING]
    meta = {key: _text(fields, key, meta_file) for key in ("title", "author", *optional)}

    pictures = {_composed(file.stem): file for file in _visible(folder / "images", PICTURES)}
    scenes: dict[str, Scene] = {}
    for scene in (_scene(file, pictures) for file in files if file != meta_file):
        if twin := scenes.get(scene.id):
            raise StoryError(scene.file, f"the id {scene.id!r} is also used by {twin.file.name}.")
        scenes[scene.id] = scene

    if FIRST_SCENE not in scenes:
        raise StoryError(folder, f"no scene has the id {FIRST_SCENE!r}, where play starts.")
    for scene in scenes.values():
        for choice in scene.choices.values():
            if choice.next not in scenes:
                fault = f"choice {choice.id!r} leads to {choice.next!r}, but no scene has that id."
                raise StoryError(scene.file, fault)
    return Story(meta, scenes)


def _scene(file: Path, pictures: dict[str, Path]) -> Scene:
    fields = _read(file)
    scene_id = _text(fields, "id", file)
    if not re.fullmatch(r"\w[\w .-]*", scene_id):  # It becomes one segment of a URI.
        raise StoryError(file, f"the id {scene_id!r} must be made of letters, digits, _, - and .")
    listed = [] if fields.get("choices", "") in NOTHING else fields["choices"]
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        raise StoryError(file, "'choices' must be a list, each with an id, a text and a next.")
    choices: dict[str, Choice] = {}
    for item in listed:
        choice = Choice(*(_text(item, key, file, "a choice's ") for key in ("id", "text", "next")))
        if choice.id in choices:
            raise StoryError(file, f"two choices have the id {choice.id!r}.")
        choices[choice.id] = choice
    return Scene(scene_id, _text(fields, "body_md", file), choices, file, pictures.get(scene_id))


def _read(file: Path) -> dict:
    try:
        # BaseLoader keeps every value as written. The others turn `no` into False and 010 into 8.
        fields = yaml.load(decode(file.read_bytes()), yaml.BaseLoader)
    except OSError as error:
        raise StoryError(file, f"cannot be read: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        raise StoryError(file, f"line {error.problem_mark.line + 1}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise StoryError(file, str(error).splitlines()[0]) from error
    if not isinstance(fields, dict):
        raise StoryError(file, "must hold 'name: value' lines.")
    return fields


def _text(fields: dict, key: str, file: Path, owner: str = "") -> str:
    value = fields.get(key, "")
    if not isinstance(value, str):
        raise StoryError(file, f"{owner}{key!r} must be text. Put it in quotes.")
    if not value.strip():
        raise StoryError(file, f"{owner}{key!r} is missing.")
    return _composed(value.strip()) if key in ("id", "next") else value.strip()


def _composed(name: str) -> str:
    """macOS may store the が of a file name as two code points, where people type one."""
    return unicodedata.normalize("NFC", name)


def _visible(folder: Path, suffixes: tuple[str, ...] = ()) -> list[Path]:
    found = sorted(folder.glob("[!.]*"))
    return [path for path in found if not suffixes or path.suffix.lower() in suffixes]
