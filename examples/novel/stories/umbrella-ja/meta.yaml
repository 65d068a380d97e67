title: 雨をしまった傘
author: The readroom authors
description: 廃止前夜の駅。最後の忘れ物は、四十年たっても乾かない。
language: ja
