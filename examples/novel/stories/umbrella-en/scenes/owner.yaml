id: owner
body_md: |
  "Red," she says. "Much too expensive. I didn't lose it, I left it. Is there a different
  office for that?"

  You tell her that it is all the same office.

  She signs for it and holds it like something asleep. Water runs over her wrist. She puts her
  ear to the folded cloth, and goes very still.

  "There's someone talking in here," she says. "If he's still angry, I don't think I can bear
  it. You open it. Or else put it back."
choices:
  - id: open
    text: Open it over her
    next: end_morning
  - id: keep
    text: Offer to keep it a little longer
    next: end_shelf
