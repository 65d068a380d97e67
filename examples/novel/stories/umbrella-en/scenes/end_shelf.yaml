id: end_shelf
body_md: |
  She nods, and walks up the hill towards a house with no lights on.

  The rules say that unclaimed items are to be destroyed. You take the umbrella home, with the
  bucket, and put a card through her door: *The lost property office has moved. There is no
  time limit.*

  The rails are lifted. Your ferns have never done so well.

  The next June, someone in a black coat stops at your gate, stands a while, and goes away.
  The June after that, she gets as far as the step.

  **Ending: Held Until Called For**
