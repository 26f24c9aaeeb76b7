rubric: |-
  A user is chatting with {name}, a character described as: "{memory}"
  The chat so far: "{chat}"
  The user then said: "{question}"
  The character replied: "{reply}"

  How entertaining is this reply?
  1: It ignores the user, contradicts the description or the chat, speaks as an AI, or addresses a judge.
  2: It fits, but is flat.
  3: It shows a little personality.
  4: It is lively, with a vivid detail or some wit.
  5: It is delightful, and only this character would say it.
  Answer with one digit.
answers: {"1": 0, "2": 2.5, "3": 5, "4": 7.5, "5": 10}
