"""The visual novel example, played through a real process."""

import base64
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, Refused, make
from PIL import Image

SERVER = Path(__file__).parents[2] / "examples" / "novel" / "server.py"
META = "title: A door\nauthor: The readroom authors\n"
INTRO = "id: intro\nbody_md: A door.\nchoices:\n  - {id: go, text: Go in, next: end}\n"
STORY = {"meta.yaml": META, "intro.yaml": INTRO, "end.yaml": "id: end\nbody_md: Home.\n"}


@pytest.fixture
def novel(connect, era, tmp_path):
    return connect(sys.executable, SERVER, version=era, cwd=tmp_path)


@pytest.fixture
def serve_stories(connect, tmp_path):
    """Serve {story: {file: content}}, from a relative path."""

    def start(stories):
        for name, files in stories.items():
            make(tmp_path / "stories" / name, files)
        return connect(sys.executable, SERVER, "stories", cwd=tmp_path)

    return start


def data(client, uri):
    item = client.read(uri)
    assert item["mimeType"] == "application/json"
    return json.loads(item["text"])


def field(result, name):
    assert not result.is_error, result.text
    return dict(line.split(": ", 1) for line in result.header.split("\n"))[name]


def test_resources_alone_reach_every_scene_picture_and_ending_in_both_languages(novel):
    listed = {entry["uri"] for entry in novel.resources()}
    library = data(novel, "novel://stories")
    assert library["problems"] == []
    plots = {}
    for story in library["stories"]:
        assert data(novel, f"novel://stories/{story['id']}") == story
        plot, ahead, seen = {}, [story["first_scene"]], set()
        while ahead:
            if (uri := ahead.pop()) in seen:
                continue
            seen.add(uri)
            scene = data(novel, uri)
            plot[scene["id"]] = [(choice["id"], choice["next"]) for choice in scene["choices"]]
            ahead += [choice["uri"] for choice in scene["choices"]]
            picture = novel.read(scene["picture"])
            assert scene["picture"] in listed
            assert picture["mimeType"] == "image/png"
            Image.open(io.BytesIO(base64.b64decode(picture["blob"]))).verify()
        assert seen == {uri for uri in listed if f"/{story['id']}/scenes/" in uri}
        plots[story["language"]] = plot
    assert plots["ja"] == plots["en"]
    assert len(plots["en"]) == 10
    assert sum(not choices for choices in plots["en"].values()) == 3


def test_tools_alone_play_to_an_ending_with_pictures(novel):
    assert "雨をしまった傘" in novel.tool("read_resource", uri="novel://stories").content
    turn = novel.tool("start_play", story="umbrella-ja")
    handle, path = field(turn, "handle"), ["ledger", "platform", "ask", "open"]
    for choice in path:
        assert f"\n- {choice}: " in turn.content
        turn = novel.tool("choose", handle=handle, choice=choice)
        tool, arguments = field(turn, "picture").split(" ", 1)
        assert len(novel.tool(tool, **json.loads(arguments)).images) == 1
    assert "雨のち晴れ" in turn.content
    assert turn.content.endswith("The end.")
    state = json.loads(novel.tool("read_play", handle=handle).content)
    assert state["ended"]
    assert [step["choice"] for step in state["history"]] == path
    assert "has ended" in novel.tool("choose", handle=handle, choice="open").text


def test_typed_tools_read_a_story_a_scene_and_a_picture(novel):
    assert "Kept the Rain" in novel.tool("read_story", story="umbrella-en").content
    assert "4107" in novel.tool("read_scene", story="umbrella-en", scene="intro").content
    assert novel.tool("read_picture", story="umbrella-en", scene="intro").images


def test_two_plays_do_not_mix_and_are_not_listed(novel):
    one, two = (field(novel.tool("start_play", story="umbrella-en"), "handle") for _ in range(2))
    novel.tool("choose", handle=one, choice="ledger")
    novel.tool("choose", handle=two, choice="open")
    for handle, scene in ((one, "ledger"), (two, "umbrella")):
        state = data(novel, f"novel://plays/{handle}")
        assert (state["scene"], len(state["history"])) == (scene, 1)
        assert handle not in json.dumps(novel.resources()) + novel.tool("list_resources").text


def test_a_subscriber_is_notified_of_a_move(novel):
    novel.tool("start_play", story="umbrella-en", handle="mine")
    novel.subscribe("novel://plays/mine")
    novel.tool("choose", handle="mine", choice="open")
    assert novel.notice("notifications/resources/updated")["uri"] == "novel://plays/mine"


def test_a_refusal_says_what_would_work_and_changes_nothing(novel):
    novel.tool("start_play", story="umbrella-en", handle="mine")
    for tool, arguments, hints in [
        ("choose", {"handle": "mine", "choice": "fly"}, ["'fly'", "- ledger: ", "- open: "]),
        ("choose", {"handle": "other", "choice": "open"}, ["start_play"]),
        ("start_play", {"story": "umbrella"}, ["umbrella-en, umbrella-ja"]),
        ("start_play", {"story": "umbrella-ja", "handle": "mine"}, ["taken"]),
        ("start_play", {"story": "umbrella-ja", "handle": "a/b"}, ["handle"]),
        ("read_scene", {"story": "umbrella-en", "scene": "attic"}, ["'attic'", "'intro'"]),
    ]:
        result = novel.tool(tool, **arguments)
        assert result.is_error
        assert all(hint in result.text for hint in hints), result.text
    state = data(novel, "novel://plays/mine")
    assert (state["story"], state["scene"], state["history"]) == ("umbrella-en", "intro", [])
    with pytest.raises(Refused, match="start_play"):
        novel.read("novel://plays/other")


def test_the_narrator_prompt_names_the_story(novel):
    prompt = novel.request("prompts/get", name="narrator", arguments={"story": "umbrella-ja"})
    assert "umbrella-ja" in prompt["messages"][0]["content"]["text"]


def test_only_moves_are_not_marked_read_only(novel):
    tools = novel.request("tools/list")["tools"]
    moves = {tool["name"] for tool in tools if not tool["annotations"]["readOnlyHint"]}
    assert moves == {"start_play", "choose"}


def test_the_play_that_moved_longest_ago_is_evicted(serve_stories):
    client = serve_stories({"door": STORY})
    for number in range(1000):
        client.tool("start_play", story="door", handle=f"p{number}")
    client.tool("choose", handle="p0", choice="go")
    client.tool("start_play", story="door")
    assert not client.tool("read_play", handle="p0").is_error
    assert client.tool("read_play", handle="p1").is_error


def test_broken_stories_are_reported_with_their_files_and_the_others_play(serve_stories):
    faults = {
        "dangling/intro.yaml": (INTRO.replace("next: end", "next: attic"), "leads to 'attic'"),
        "syntax/end.yaml": ("id: end\nbody_md: a: b\n", "line 2"),
        "empty/end.yaml": ("", "name: value"),
        "control/end.yaml": ("id: end\x01\n", "unacceptable character"),
        "untitled/meta.yaml": ("author: The readroom authors\n", "'title' is missing"),
        "twins/second.yaml": (INTRO, "also used by intro.yaml"),
        "repeated/intro.yaml": (INTRO + "  - {id: go, text: Run, next: end}\n", "two choices"),
        "flat/end.yaml": ("id: end\nbody_md: Home.\nchoices: [go]\n", "must be a list"),
        "bracket/end.yaml": ("id: end\nbody_md: [Home]\n", "in quotes"),
        "slash/end.yaml": ("id: a/b\nbody_md: Home.\n", "letters, digits"),
    }
    stories = {"door": STORY, "bare": {"intro.yaml": INTRO}, "unstarted": {"meta.yaml": META}}
    expected = {"bare/meta.yaml": "is missing", "unstarted": "'intro'"}
    for path, (content, expected[path]) in faults.items():
        story, file = path.split("/")
        stories[story] = STORY | {file: content}
    client = serve_stories(stories)
    library = data(client, "novel://stories")
    reported = dict(problem.split(": ", 1) for problem in library["problems"])
    assert reported.keys() == expected.keys()
    for path, fault in expected.items():
        assert fault in reported[path]
        assert f"{path}: {reported[path]}" in client.stderr
    assert [story["id"] for story in library["stories"]] == ["door"]
    client.tool("start_play", story="door", handle="mine")
    assert client.tool("choose", handle="mine", choice="go").content == "Home.\n\nThe end."


def test_files_load_in_the_encodings_and_line_ends_that_editors_save(serve_stories):
    body = "古い扉の前に立っている。\n中から、誰かの声が聞こえる。"
    scene = "id: intro\nbody_md: |\n  " + body.replace("\n", "\n  ") + "\n"
    saved = scene.replace("\n", "\r\n")
    codecs = ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"]
    client = serve_stories({c: {"meta.yaml": META, "intro.yaml": saved.encode(c)} for c in codecs})
    for codec in codecs:
        assert data(client, f"novel://stories/{codec}/scenes/intro")["body_md"] == body


def test_numbers_and_yes_and_no_stay_as_written(serve_stories):
    choices = "choices:\n  - {id: 1, text: yes, next: 010}\n  - {id: no, text: no, next: 1.10}\n"
    files = {
        "meta.yaml": "title: 1984\nauthor: The readroom authors\nlanguage: no\ndescription:\n",
        "intro.yaml": "id: intro\nbody_md: Well?\n" + choices,
        "a.yml": "id: 010\nbody_md: off\nchoices:\n",
        "b.yaml": "id: 1.10\nbody_md: 12:30\nchoices: null\n",
        "._a.yml": b"\0\5\26\7",
    }
    client = serve_stories({"7": files})
    meta = data(client, "novel://stories/7")
    assert (meta["title"], meta["language"]) == ("1984", "no")
    assert client.tool("start_play", story=7, handle="a").text.endswith("- 1: yes\n- no: no")
    assert field(client.tool("choose", handle="a", choice=1), "scene") == "010"
    assert data(client, "novel://stories/7/scenes/1.10")["body_md"] == "12:30"


def test_japanese_names_spaces_and_jpegs_work_and_pictures_are_optional(serve_stories):
    jpeg = io.BytesIO()
    Image.new("RGB", (8, 8)).save(jpeg, "JPEG")
    files = {
        "meta.yaml": META,
        "intro.yaml": INTRO.replace("next: end", "next: かぎ"),
        "scenes/key.yaml": "id: かぎ\nbody_md: Home.\n",
        "images/かき\u3099.JPG": jpeg.getvalue(),
    }
    client = serve_stories({"夜の 扉": files})
    intro = data(client, data(client, "novel://stories")["stories"][0]["first_scene"])
    assert intro["picture"] is None
    assert "no picture" in client.tool("read_picture", story="夜の 扉", scene="intro").text
    ending = data(client, intro["choices"][0]["uri"])
    assert client.read(ending["picture"])["mimeType"] == "image/jpeg"


@pytest.mark.parametrize(("name", "fault"), [("absent", "not a folder"), ("door", "one story")])
def test_a_wrong_folder_is_explained(tmp_path, name, fault):
    make(tmp_path / "door", STORY)
    command = [sys.executable, SERVER, tmp_path / name]
    done = subprocess.run(command, input=b"", capture_output=True, timeout=PATIENCE)
    assert done.returncode == 2
    assert fault.encode() in done.stderr
