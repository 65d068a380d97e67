id: end_morning
body_md: |
  You hand her the open umbrella and step out of earshot.

  She stands in her own rain for a long time. Once she laughs. Once she says, "I *do* eat
  breakfast." Towards dawn the drops come further and further apart, and then it is only an
  umbrella.

  She is wet through, and looks about nineteen. She asks whether anywhere is open that does
  toast.

  In the ledger, beside 4107, you write *Returned to owner*. Then you empty the bucket on the
  hydrangeas.

  **Ending: Clearing by Morning**
