id: end_rain
body_md: |
  "It rains in the city," he says. He thinks for too long. The train leaves.

  You stay for another try, and another. You are nearly sure that the pause is getting
  shorter. Around the thousandth time, he moves along the bench to make room for you.

  In the morning the demolition crew finds an open umbrella on the office floor, and a railway
  cap. The foreman shakes it out, folds it and ties on a label.

  It drips in the van all the way to town.

  **Ending: Rain, Continuing**
