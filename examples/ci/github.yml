# A step for a GitHub Actions job in which aludel is installed or vendored.
- name: Evaluate
  run: python -m aludel eval examples/support/suite.yaml --format github
  env:
    OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
