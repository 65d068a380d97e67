id: umbrella
body_md: |
  It opens with a small cough, and it is raining underneath.

  Only underneath. The desk is dry, the floor beyond your shoes is dry, and warm June rain is
  running down your collar. It smells of diesel and hydrangeas.

  Through the drops you can see the office door, painted a green it has not been for decades.
  Somewhere beyond it a departure bell is ringing.
choices:
  - id: follow
    text: Follow the bell
    next: long_ago
  - id: close
    text: Close it, and go and meet the last train
    next: platform
