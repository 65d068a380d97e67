"""A branching visual novel that the model narrates: python server.py [STORIES_FOLDER]"""

import argparse
import secrets
import sys
from collections import OrderedDict, deque
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import Field
from story import FIRST_SCENE, Scene, Story, load_stories

from readroom import NotFound, Room

MAX_PLAYS = 1000
MAX_HISTORY = 1000  # A story may loop.

# A move changes its own play, so it is not read-only, but it touches nothing outside the game.
MOVE = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

# Models send an id such as "1" as a number.
Id = Annotated[str, Field(coerce_numbers_to_str=True)]


@dataclass
class Play:
    story: str
    scene: str = FIRST_SCENE
    history: deque[dict[str, str]] = field(default_factory=lambda: deque(maxlen=MAX_HISTORY))


room = Room("novel", instructions="Visual novels. Read novel://stories, then call start_play.")
library: dict[str, Story] = {}
problems: list[str] = []
plays: OrderedDict[str, Play] = OrderedDict()  # The one that moved longest ago comes first.


def find_story(story: str) -> Story:
    if story not in library:
        raise NotFound(f"there is no story {story!r}. Stories: {', '.join(library) or 'none'}.")
    return library[story]


def find_scene(story: str, scene: str) -> Scene:
    if found := find_story(story).scenes.get(scene):
        return found
    raise NotFound(f"{story} has no scene {scene!r}. Play starts at {FIRST_SCENE!r}.")


def find_play(handle: str) -> Play:
    if found := plays.get(handle):
        return found
    raise NotFound(f"there is no play {handle!r}. It may have expired: call start_play.")


def story_ids() -> list[str]:
    return list(library)


def scene_ids(story: str) -> list[str]:
    return list(library[story].scenes) if story in library else []


def pictured_ids(story: str) -> list[str]:
    return [scene for scene in scene_ids(story) if find_scene(story, scene).picture]


def story_uri(*segments: str) -> str:
    return "novel://stories/" + "/".join(quote(segment, safe="") for segment in segments)


@room.resource("novel://stories")
def stories() -> dict:
    """The stories that can be played, and why any others cannot."""
    return {"stories": [story(name) for name in library], "problems": problems}


@room.resource("novel://stories/{story}", values={"story": story_ids})
def story(story: str) -> dict:
    """A story's title, author and language."""
    first = story_uri(story, "scenes", FIRST_SCENE)
    return {"id": story, **find_story(story).meta, "first_scene": first}


@room.resource(
    "novel://stories/{story}/scenes/{scene}", values={"story": story_ids, "scene": scene_ids}
)
def scene(story: str, scene: str) -> dict:
    """A scene's text and choices. A scene without choices is an ending."""
    found = find_scene(story, scene)
    return {
        "id": scene,
        "body_md": found.body_md,
        "picture": story_uri(story, "pictures", scene) if found.picture else None,
        "choices": [
            asdict(choice) | {"uri": story_uri(story, "scenes", choice.next)}
            for choice in found.choices.values()
        ],
    }


@room.resource(
    "novel://stories/{story}/pictures/{scene}", values={"story": story_ids, "scene": pictured_ids}
)
def picture(story: str, scene: str) -> Path:
    """A scene's picture."""
    if path := find_scene(story, scene).picture:
        return path
    raise NotFound(f"the scene {scene!r} has no picture.")


# No values=, so handles are never listed. Everything that touches plays is async and never
# awaits, so moves happen one at a time without a lock.
@room.resource("novel://plays/{handle}")
async def play(handle: str) -> dict:
    """Where a play stands, and the choices that led there."""
    found = find_play(handle)
    return {
        "story": found.story,
        "scene": found.scene,
        "scene_uri": story_uri(found.story, "scenes", found.scene),
        "ended": not find_scene(found.story, found.scene).choices,
        "history": list(found.history),
    }


@room.tool(annotations=MOVE, structured_output=False)
async def start_play(
    story: Id, handle: Annotated[Id, Field(pattern=r"^[A-Za-z0-9_-]{0,64}$")] = ""
) -> str:
    """Start a story from novel://stories. Gives the play's handle and the first scene.

    Leave the handle out to get one that nobody can guess.
    """
    try:
        find_story(story)
    except NotFound as error:
        raise ToolError(str(error)) from error
    if handle in plays:
        raise ToolError(f"The handle {handle!r} is taken. Pick another, or leave it out.")
    handle = handle or f"play-{secrets.token_hex(8)}"
    plays[handle] = Play(story)
    if len(plays) > MAX_PLAYS:
        plays.popitem(last=False)
    return tell(handle)


@room.tool(annotations=MOVE, structured_output=False)
async def choose(handle: Id, choice: Id) -> str:
    """Make the player's choice, by its id. Gives the next scene."""
    try:
        current = find_play(handle)
    except NotFound as error:
        raise ToolError(str(error)) from error
    here = find_scene(current.story, current.scene)
    if not here.choices:
        raise ToolError("This play has ended. Call start_play for another.")
    if not (chosen := here.choices.get(choice)):
        raise ToolError(f"{choice!r} is not a choice here. Choose one of:\n{menu(here)}")
    current.history.append({"scene": here.id, "choice": chosen.id, "text": chosen.text})
    current.scene = chosen.next
    plays.move_to_end(handle)
    room.changed(f"novel://plays/{handle}")
    return tell(handle)


def menu(scene: Scene) -> str:
    return "\n".join(f"- {choice.id}: {choice.text}" for choice in scene.choices.values())


def tell(handle: str) -> str:
    current = plays[handle]
    here = find_scene(current.story, current.scene)
    header = f"handle: {handle}\nscene: {here.id}"
    if here.picture:
        uri = story_uri(current.story, "pictures", here.id)
        header += f'\npicture: read_resource {{"uri": "{uri}"}}'
    footer = f"Choices:\n{menu(here)}" if here.choices else "The end."
    return f"{header}\n\n{here.body_md}\n\n{footer}"


@room.prompt()
def narrator(story: str = "") -> str:
    """Have the model narrate a story while you make the choices."""
    opening = f"Play the story {story!r}." if story else "Read novel://stories and let me pick one."
    return (
        f"You are the narrator of a visual novel. {opening} Call start_play and keep its handle. "
        "At each scene, look at the picture, tell the scene in the story's language without "
        "changing what happens, offer the choices and wait for me. Pass my answer to choose. "
        "Never choose for me, invent a choice or read ahead. At an ending, read "
        "novel://plays/{handle} and recall the path that I took."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve visual novels over MCP, on stdio.")
    parser.add_argument("stories", nargs="?", type=Path, default=Path(__file__).parent / "stories")
    folder = parser.parse_args().stories
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder.")
    if (folder / "meta.yaml").exists():
        parser.error(f"{folder} is one story. Give the folder that holds it.")
    library, problems = load_stories(folder.resolve())
    for problem in problems:
        print(f"Story left out: {problem}", file=sys.stderr)
    room.run()
