schema_version: 1
name: stored
prompt: {name: greeting, template: "{{input}}, {{who}}"}
providers:
  escaping: {type: callback, model: "html:escape", pricing: {input: 1, output: 2}}
provider: escaping
judge: {type: openai, model: unused, base_url: "http://127.0.0.1:9/v1", config: {temperature: 0}}
assertions:
  - {id: clean, type: not_contains, value: [forbidden, "{{who}}!"], ignore_case: true}
cases:
  - {input: Hello, variables: {who: Ada}, expected: ada, metadata: {team: a}}
  - id: sum
    input: 2 + 2
    variables: {who: 4}
    assertions: [{type: number, expected: 4}, {type: regex, value: '\d$'}]
  - {id: poor, input: Bye, variables: {who: Bob}, expected: Eve}
sampling: {samples: 2, reducer: any}
concurrency: 1
policy:
  rules:
    - {id: most, type: overall_pass_rate, minimum: 0.6}
    - {id: team, type: metadata_pass_rate, metadata: {team: a}, minimum: 1}
