"""The style sheet and the script of the HTML pages. They live here so that a copy of the folder is complete."""

STYLE = """
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b1f24; --dim: #57606a; --line: #d5dae0;
  --good: #116329; --bad: #b3212b; --unsure: #7a4e00; --link: #0a58b5; }
@media (prefers-color-scheme: dark) { :root { --page: #0f1216; --card: #181d23; --ink: #e6e9ed; --dim: #9aa4b0;
  --line: #333b45; --good: #62d17a; --bad: #ff8e88; --unsure: #e6b950; --link: #7ab8ff; } }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 68rem; margin: auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; margin: .6rem 0 0; }
h2 { font-size: 1.15rem; margin: 1.8rem 0 .5rem; }
h3 { font-size: .85rem; margin: .8rem 0 .2rem; color: var(--dim); }
p { margin: .4rem 0; }
a { color: var(--link); }
nav, form, .filter, .legend { display: flex; flex-wrap: wrap; gap: .5rem 1.2rem; align-items: center; margin: .5rem 0; }
input, select, button { font: inherit; padding: .3rem .5rem; max-width: 100%; }
label { max-width: 100%; }
:focus-visible { outline: 2px solid var(--link); outline-offset: -2px; }
.dim { color: var(--dim); }
.good { color: var(--good); } .bad { color: var(--bad); } .unsure { color: var(--unsure); }
.badge { font-weight: 600; white-space: nowrap; }
.grid { display: grid; gap: .7rem; margin: .8rem 0; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); }
.wide { grid-template-columns: repeat(auto-fit, minmax(min(19rem, 100%), 1fr)); }
.charts { grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); }
.card, .case, table, pre { background: var(--card); border: 1px solid var(--line); border-radius: 6px; }
.card { padding: .6rem .8rem; } .card h2, .card > h3:first-child { margin-top: 0; }
.card strong { display: block; font-size: 1.4rem; } .card > .dim { font-size: .85rem; }
table { width: 100%; border-spacing: 0; margin: .4rem 0; overflow-wrap: break-word; }
th, td { text-align: left; vertical-align: top; padding: .35rem .7rem; }
td div { max-width: 30rem; }
th { font-size: .85rem; color: var(--dim); } td { border-top: 1px solid var(--line); }
pre { margin: .2rem 0; padding: .5rem .7rem; white-space: pre-wrap; background: var(--page); max-height: 26rem;
  overflow: auto; font: 13px/1.5 ui-monospace, monospace; }
.case { margin: .35rem 0; content-visibility: auto; contain-intrinsic-size: auto 2.5rem; }
summary { cursor: pointer; padding: .45rem .7rem; }
summary .badge { display: inline-block; min-width: 4.6rem; } summary b { margin-right: .6rem; }
details > div { padding: 0 .8rem .7rem; }
svg { display: block; width: 100%; } svg text { fill: var(--dim); font-size: 12px; }
svg line { stroke: var(--line); } svg polyline { fill: none; stroke: currentColor; stroke-width: 2; }
svg .mark { fill: currentColor; font-size: 15px; }
.s0 { color: var(--link); } .s1 { color: var(--unsure); } .s2 { color: var(--good); } .s3 { color: var(--bad); }
.s4 { color: var(--dim); }
@media (max-width: 48rem) {
  thead { display: none; } table, tbody, tr { display: block; overflow-wrap: anywhere; }
  tr { padding: .4rem 0; } tr + tr { border-top: 1px solid var(--line); }
  td { display: grid; grid-template-columns: minmax(6.5rem, 30%) 1fr; border: 0; padding: .05rem .7rem; }
  td:has(div:empty) { display: none; }
  td:before { content: attr(data-name); color: var(--dim); }
}
"""

SCRIPT = """
const text = document.getElementById("filter"), state = document.getElementById("status");
if (text) {
  const cases = [...document.querySelectorAll(".case")].map(node => [node, node.textContent.toLowerCase()]);
  text.oninput = state.oninput = () => {
    const words = text.value.toLowerCase().split(/\\s+/);
    let shown = 0;
    for (const [node, content] of cases) {
      const keep = (!state.value || node.dataset.status === state.value) && words.every(w => content.includes(w));
      if (node.hidden === keep) node.hidden = !keep;
      shown += keep;
    }
    document.getElementById("shown").textContent = `${shown} of ${cases.length} shown`;
  };
}
"""
