# Save this as .github/workflows/evals.yml.
# Replace examples/support/suite.yaml in all three places, set your API keys, and edit the install step.
# The suite needs a policy, such as an overall_pass_rate. Without one, any failed case fails the build.
# On main, each case runs ten times. On a pull request, each runs once, and is run again if it may have broken.
# A pull request from a fork gets no secrets, so it fails for lack of a key. Push it to a branch of your own.
# The baseline holds no outputs and no checks, so review a pull request's edits to checks yourself.
name: evals
on:
  push:
    branches: [main]
  pull_request:
    branches: [main]  # Another branch needs a baseline of its own.
  schedule:
    - cron: "17 4 * * 1,4"  # GitHub drops a cache that is unused for a week.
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
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # Change this to install "aludel[all] @ git+URL" and your app's packages. The bare name aludel is another
      # project on PyPI. As written, it installs only aludel's dependencies, for a copy of aludel/ in your repository.
      - run: pip install urllib3 attrs pyyaml

      # The baseline is saved even if main fails the gate (exit 1), so that its wrong answers fail no pull request.
      # Comparing the run with itself fails if any case has only errors. Then the older baseline stays.
      - name: Record the baseline
        if: github.event_name != 'pull_request'
        run: |
          status=0
          python -m aludel eval examples/support/suite.yaml --samples 10 --format github || status=$?
          if [ "$status" -gt 1 ]; then exit "$status"; fi
          if ! python -m aludel compare latest latest > /dev/null 2>&1; then
            echo "::error::No baseline was saved, because at least one case has no completed attempt."
            exit 1
          fi
          python -m aludel export suite-run latest --no-include-output --output baseline.json
          exit "$status"
      - if: ${{ !cancelled() && github.event_name != 'pull_request' && hashFiles('baseline.json') != '' }}
        uses: actions/cache/save@v6
        with:
          path: baseline.json
          key: evals-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}

      # The checkout is the pull request merged into main, so its first parent is the commit to compare with.
      - id: main
        if: github.event_name == 'pull_request'
        run: echo "commit=$(git rev-parse HEAD^1)" >> "$GITHUB_OUTPUT"
      - if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v6
        with:
          path: baseline.json
          key: evals-${{ steps.main.outputs.commit }}
          restore-keys: evals-
      - name: Compare with main
        if: github.event_name == 'pull_request'
        run: |
          if [ -f baseline.json ]; then
            python -m aludel eval examples/support/suite.yaml --samples 1 --baseline baseline.json --format github
          else
            echo "::warning::There is no baseline, so only the suite's policy is checked; run this workflow on main."
            python -m aludel eval examples/support/suite.yaml --format github
          fi
