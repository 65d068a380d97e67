id: intro
body_md: |
  The branch line closes tomorrow, and you have one night to empty the lost property office at
  Cape Halt. The gloves have gone to charity. Nobody asked after the trombone.

  That leaves item 4107: a red umbrella, handed in forty years ago. It has always had a bucket
  under it. You had blamed the roof.

  Tonight the sky is full of stars, and the umbrella is still dripping.
choices:
  - id: ledger
    text: Look it up in the old ledger
    next: ledger
  - id: open
    text: Open the umbrella
    next: umbrella
