id: platform
body_md: |
  Stars, dry concrete, and one passenger: a woman near sixty, in a black coat, with a house
  key on a solicitor's tag.

  "I've come to clear my father's place," she says. "It won't take long. We sent New Year
  cards. He wasn't a man who kept things."

  She is taking care not to look at the bench. Behind your back, the umbrella drips on your
  heel.

  "I don't suppose," she begins. "No. It was a very long time ago."
choices:
  - id: ask
    text: Ask her to describe the item
    next: owner
  - id: goodnight
    text: Wish her good night
    next: end_shelf
