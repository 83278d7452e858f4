name: refund-order
kind: adapter
description: Turns a ticket and an amount into the order file that stands in for a payment system here
action: write_file
args:
  path: refund-${ticket}.json
  content: '${toJSON({ticket: ticket, amount: amount})}'
