name: ticket-refund
description: Refund the customer of a support ticket, up to what was paid
examples:
  - Give the customer of ticket T-1002 a refund of 15
  - Ticket T-1001 needs a refund of 20
params:
  ticket: {type: string, pattern: '^T-[0-9]+$', description: "the ticket's id"}
  amount: {type: number, exclusiveMinimum: 0, maximum: 500, description: the amount to refund}
stages:
  - key: lookup
    goal: Look up ticket ${ticket}
    action: read_file
    args: {path: "tickets/${ticket}.json"}
    validators: [whole-file]
  - key: covered
    goal: Check that the payment covers a refund of ${amount}
    action: calculate
    args: {expression: "${fromJSON(stages.lookup.output.content).paid} - ${amount}"}
    checkpoint: output.value >= 0
  - key: refund
    goal: Refund ${amount} on ticket ${ticket}
    adapter: refund-order
    risk: high
cases:
  - {request: Refund 40 on ticket T-1001, args: {ticket: T-1001, amount: 40}, stages: [lookup, covered, refund]}
  - {request: Refund 900 on ticket T-1001, args: {ticket: T-1001, amount: 900}, route: reject}
  - {request: Do not refund 40 on ticket T-1001, args: {ticket: T-1001, amount: 40}, route: new}
  - {request: Refund 40 on ticket T-1001 and close the account, args: {ticket: T-1001, amount: 40}, route: new}
