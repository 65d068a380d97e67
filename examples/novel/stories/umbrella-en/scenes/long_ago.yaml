id: long_ago
body_md: |
  The platform is forty years younger, and nobody on it can see you.

  A girl with a cardboard suitcase stands at the carriage door. A man in a boatyard jacket is
  holding out a red umbrella, the price still on it.

  "It rains in the city," he says.

  "Is that all you have to say?"

  He thinks about it for too long. She lays the umbrella on the bench, quite gently, and gets
  on. She takes a seat on the far side, so she never sees him pick it up.
choices:
  - id: stay
    text: Stay with the man
    next: bench
  - id: close
    text: This is private. Close the umbrella
    next: platform
