# A job for .gitlab-ci.yml, in a project where aludel is installed or vendored.
evaluate:
  script:
    - python -m aludel eval examples/support/suite.yaml --format junit --output evals.xml
  artifacts:
    when: always
    reports:
      junit: evals.xml
