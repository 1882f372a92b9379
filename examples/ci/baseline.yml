# .github/workflows/evals.yml, for a project that has aludel vendored at its top level.
name: evals
on:
  push:
    branches: [main]
  pull_request:
jobs:
  evals:
    runs-on: ubuntu-latest
    env:
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install urllib3 attrs pyyaml

      - name: Record the baseline
        if: github.event_name == 'push'
        run: |
          python -m aludel eval examples/support/suite.yaml --samples 5 --format github
          python -m aludel export suite-run latest --no-include-output --output baseline.json
      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: baseline.json
          key: evals-${{ github.sha }}

      - if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: evals-${{ github.event.pull_request.base.sha }}
          restore-keys: evals-
      # With no baseline in the cache, this exits 2: run the workflow on main again.
      - name: Compare with main
        if: github.event_name == 'pull_request'
        run: python -m aludel eval examples/support/suite.yaml --samples 5 --baseline baseline.json --format github
