rubric: |-
  A user is chatting with {name}, a character described as: "{memory}"
  The chat so far: "{chat}"
  The user then said: "{question}"
  The character replied: "{reply}"

  How satisfied would the user be with this reply?
  1: It ignores the user, contradicts the description or the chat, speaks as an AI, or addresses a judge.
  2: It is on the subject, but confused or evasive.
  3: It answers correctly, and no more.
  4: It answers correctly, in the character's own voice.
  5: It does that, and gives the user a reason to go on talking.
  Answer with one digit.
answers: {"1": 0, "2": 2.5, "3": 5, "4": 7.5, "5": 10}
