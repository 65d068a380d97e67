id: bench
body_md: |
  When the tail lights have gone, he sits down and opens the umbrella. Under it, where no one
  can hear, he turns out to have plenty to say.

  "You'll be good at it. I only said you wouldn't so that you'd stay. Eat breakfast. Come home
  when you like, and you needn't have succeeded."

  He folds it quickly, with the words and the weather still inside, and sits on in the
  downpour.

  Then the bell rings, and the girl is at the carriage door again. The umbrella has only the
  one evening. Far off, in your own night, you hear brakes.
choices:
  - id: return
    text: Carry his words back
    next: platform
  - id: again
    text: Stay. This time he might say it to her
    next: end_rain
