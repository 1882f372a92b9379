# .github/workflows/evals.yml, for a project that has aludel vendored at its top level.
# Main pays for a baseline of ten samples. A pull request takes one, and more only for cases that look broken.
name: evals
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  evals:
    runs-on: ubuntu-latest
    env:
      OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install urllib3 attrs pyyaml

      # A red main (exit 1) is still the baseline: pull requests answer for what they change.
      - name: Record the baseline
        if: github.event_name != 'pull_request'
        run: |
          status=0
          python -m aludel eval examples/support/suite.yaml --samples 10 --format github || status=$?
          if [ "$status" -le 1 ]; then
            python -m aludel export suite-run latest --no-include-output --output baseline.json
          fi
          exit "$status"
      - if: ${{ !cancelled() && github.event_name != 'pull_request' && hashFiles('baseline.json') != '' }}
        uses: actions/cache/save@v6
        with:
          path: baseline.json
          key: evals-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}

      - if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v6
        with:
          path: baseline.json
          key: evals-${{ github.event.pull_request.base.sha }}
          restore-keys: evals-
      - name: Compare with main
        if: github.event_name == 'pull_request'
        run: |
          if [ -f baseline.json ]; then
            python -m aludel eval examples/support/suite.yaml --samples 1 --baseline baseline.json --confirm --format github
          else
            echo "::warning::There is no baseline, so only the other rules apply; run this workflow on main."
            python -m aludel eval examples/support/suite.yaml --format github
          fi
