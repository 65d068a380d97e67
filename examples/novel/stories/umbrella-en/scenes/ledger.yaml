id: ledger
body_md: |
  The page has dried in waves, but you can read it.

  *No. 4107. Umbrella, red, new. Left on the platform bench. Handed in by a man, wet through.
  Says it is his daughter's and she will be back for it. Asked why he does not take it home,
  says that then she would have no reason to come.*

  Below that, the same man has signed the enquiries column every June for thirty-nine years.
  This year's line is blank.

  Outside, the last train sighs to a stop. For once, somebody gets off.
choices:
  - id: open
    text: Open the umbrella first
    next: umbrella
  - id: platform
    text: Take it out to the platform
    next: platform
