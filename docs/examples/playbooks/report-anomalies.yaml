name: report-anomalies
description: List the lines of a quarter's financial report that are far from budget
examples:
  - Which lines of the Q2 report are off budget?
  - Look for anomalies in the Q1 figures
params:
  quarter: {type: string, enum: [Q1, Q2]}
  threshold: {type: number, minimum: 0, default: 20, description: the percent (%) by which a line may be over or under budget}
stages:
  - use: load-report
  - key: save
    goal: Save the ${quarter} lines that are over ${threshold}% from budget
    action: write_file
    args:
      path: anomalies-${quarter}.json
      content: ${toJSON(filter(fromJSON(stages.report.output.content)[quarter], abs(.actual - .budget) * 100 > threshold * .budget))}
cases:
  - {request: Find anomalies in the Q2 financial report, args: {quarter: Q2}, stages: [report, variance, save]}
  - {request: Find anomalies over 5% in the Q1 financial report, args: {quarter: Q1, threshold: 5}}
  - {request: Find anomalies over 5% in the Q1 financial report, args: {quarter: Q1}, route: new}
