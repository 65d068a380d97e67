"""Tell the user when ignore rules hide most of what they asked to serve."""

import itertools
from collections import Counter

from readroom.core.call import Call
from readroom.sources.folder.policy import IGNORED
from readroom.sources.folder.source import Folder
from readroom.sources.folder.walk import File

_SAMPLE = 1000


def about_ignored(folder: Folder) -> str | None:
    served = 0
    ignored: Counter[tuple[str, str]] = Counter()
    counted = ""
    for node in itertools.islice(folder.survey(Call()), _SAMPLE):
        if isinstance(node, File):
            served += 1
        elif node.reason.startswith(IGNORED):
            # An include makes the walk enter ignored folders. Each still counts once.
            if node.within and node.within == counted:
                continue
            counted = node.within
            name = node.path.rstrip("/").rpartition("/")[2]
            by_ending = "." in name and not node.within and not node.path.endswith("/")
            lift = "*." + name.rpartition(".")[2] if by_ending else "*"
            ignored[node.reason.removeprefix(IGNORED), lift] += 1
    if ignored.total() <= served:
        return None
    (rule, _), _ = ignored.most_common(1)[0]
    lifts = list(dict.fromkeys(lift for (other, lift), _ in ignored.most_common() if other == rule))
    # A rule with no inner slash means the same in any folder, so it can be used as it is.
    glob = rule if "/" not in rule.rstrip("/") else lifts[0] if len(lifts) == 1 else "*"
    return (
        f"Ignore rules hide {'most' if served else 'all'} of {folder.summary()}, "
        f'mainly the rule {rule}. To serve those files, add --include "{glob}"'
    )
