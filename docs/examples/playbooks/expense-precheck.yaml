name: expense-precheck
description: Pre-check one expense against the policy's limit for its category
examples:
  - Is a hotel expense of 180 within policy?
  - Check my meals claim of 42 against the expense policy
params:
  category: {type: string, enum: [hotel, flight, meals, taxi]}
  amount: {type: number, exclusiveMinimum: 0, description: the amount of the expense}
stages:
  - key: policy
    goal: Read the expense policy
    action: read_file
    args: {path: expense-policy.json}
    validators: [whole-file]
  - key: within
    when: amount <= fromJSON(stages.policy.output.content).limits[category]
    goal: The ${category} expense of ${amount} is within the limit; work out the margin
    action: calculate
    args: {expression: "${fromJSON(stages.policy.output.content).limits[category]} - ${amount}"}
  - key: over
    when: amount > fromJSON(stages.policy.output.content).limits[category]
    goal: The ${category} expense of ${amount} is over the limit; work out the excess
    action: calculate
    args: {expression: "${amount} - ${fromJSON(stages.policy.output.content).limits[category]}"}
cases:
  - {request: Pre-check a hotel expense of 240, args: {category: hotel, amount: 240}, stages: [policy, within, over]}
  - {request: Pre-check a taxi expense, args: {category: taxi}, route: clarify}
  - {request: Pre-check a hotel expense of 310, args: {category: hotel, amount: 240}, route: new}
