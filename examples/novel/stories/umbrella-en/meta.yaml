title: The Umbrella That Kept the Rain
author: The readroom authors
description: On a station's last night, one piece of lost property is still dripping.
language: en
