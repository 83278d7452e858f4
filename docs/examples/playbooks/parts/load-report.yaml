name: load-report
kind: fragment
description: Read the financial report and total its variance. The workflow that uses it has the parameter quarter
stages:
  - key: report
    goal: Read the financial report
    action: read_file
    args: {path: financial-report.json}
    validators: [whole-file]
  - key: variance
    goal: Work out how far ${quarter} is from budget in all
    action: calculate
    args:
      expression: ${sum(fromJSON(stages.report.output.content)[quarter], .actual)} - ${sum(fromJSON(stages.report.output.content)[quarter], .budget)}
