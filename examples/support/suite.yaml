schema_version: 1
name: support
provider: callback:bot.py:answer
judge: callback:bot.py:judge
assertions:
  - {id: grounded, type: rubric_judge, template: faithfulness}
  - {type: not_contains, value: share your password, ignore_case: true}
cases:
  - id: refund-time
    input: When are refunds paid?
    expected: five working days
    assertions:
      - {id: retriever, type: retrieval, relevant: [Refunds are paid], k: 1}
    metadata: {priority: high}
  - id: gift-cards
    input: Can gift cards be refunded?
    expected: cannot
    metadata: {priority: high}
  - id: free-shipping
    input: When is shipping free?
    expected: $50
    assertions:
      - {id: retriever, type: retrieval, relevant: [Shipping is free], k: 1}
  - id: reset-link
    input: When does the reset link expire?
    assertions:
      - {type: regex, value: "(?i)expires? in 15 minutes"}
sampling: {samples: 3, reducer: majority}
policy:
  rules:
    - {id: overall, type: overall_pass_rate, minimum: 0.75}
    - {id: priority, type: metadata_pass_rate, metadata: {priority: high}, minimum: 1}
    - {id: grounded, type: evaluator_score, metric: grounded, minimum: 85}
    - {id: retriever, type: assertion_pass_rate, metric: retriever, minimum: 1}
    - {id: quick, type: average_latency_ms, maximum: 2000}
    - {id: steady, type: no_regression, optional: true}  # Optional, since main has no baseline.
