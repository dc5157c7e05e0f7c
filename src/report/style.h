#pragma once

namespace mezzo::report {

// The page's style sheet. The classes train, eval, good, warn and bad each set a --tone, in which
// lines, bands, bars and shapes are drawn.
inline constexpr const char* kStyle = R"css(
:root {
  color-scheme: light; --paper: #fff; --ink: #1b2027; --faint: #59636f; --rule: #e1e5ea;
  --panel: #f5f7f9; --train: #1f66c1; --eval: #8a3fb8; --good: #17753a; --warn: #a35a00;
  --bad: #c4242b; --in-range: #2c9a5526; --subnormal: #c9a22726;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    color-scheme: dark; --paper: #12161b; --ink: #e4e8ed; --faint: #9aa5b1; --rule: #2b323b;
    --panel: #1a2027; --train: #62a6f7; --eval: #d29cf5; --good: #56c97c; --warn: #eeb041;
    --bad: #ff7875;
  }
}
.train { --tone: var(--train) }
.eval { --tone: var(--eval) }
.good { --tone: var(--good) }
.warn { --tone: var(--warn) }
.bad { --tone: var(--bad) }

* { box-sizing: border-box; print-color-adjust: exact }
body {
  margin: 0; background: var(--paper); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
main { max-width: 70rem; margin: auto; padding: 1.5rem 1rem 2rem; overflow-wrap: anywhere }
h1 { margin: 0 0 .5rem; font-size: 1.6rem; color: var(--tone) }
h2 { margin: 2.2rem 0 .8rem; padding-bottom: .3rem; font-size: 1.2rem; border-bottom: 1px solid var(--rule) }
h3 { margin: 1.6rem 0 0; font-size: 1rem }
h4 { margin: 1rem 0 .2rem; font-size: .9rem }
aside { margin-top: 1rem }
h2, h3, h4, summary, .verdict { break-after: avoid }
figure, tr, header, dl > div { break-inside: avoid }
p { margin: .5rem 0 }
dl, dd, figure { margin: 0 }
i { font-style: normal }
b.warn, b.bad { color: var(--tone) }
.verdict b { display: block }
dt, i, thead, footer, figcaption span, .legend { color: var(--faint) }
pre, .name, .settings, .layers tbody th { font: .82rem/1.45 ui-monospace, monospace }
footer { margin-top: 2rem; font-size: .82rem }
summary { margin: .6rem 0; cursor: pointer }

header { padding: 1rem 1.2rem; background: var(--panel); border-left: 5px solid var(--tone) }
pre { margin: 0 0 .8rem; padding: .7rem .9rem; white-space: pre-wrap; background: var(--paper); border: 1px solid var(--tone) }
.facts { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(9.5rem, 1fr)); gap: .7rem; margin-top: 1rem }
.figures div { padding: .6rem .8rem; font-size: .82rem; border: 1px solid var(--rule) }
.figures dd { color: var(--faint) }
.figures b { display: block; font-size: 1.4rem; color: var(--ink) }

.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, max(20rem, 40%)), 1fr)); gap: 1rem 2rem }
figcaption b { margin-right: .4rem }
figcaption span { display: inline-block; font-size: .82rem }
.plot { height: 14rem; padding: .8rem 1rem 2.4rem 3.4rem }
.wide { grid-template-columns: repeat(auto-fit, minmax(min(100%, max(20rem, 40%)), 1fr)) }
.wide .plot { height: 17rem; padding-inline: 2.8rem }
svg { overflow: visible }
.plot > svg { display: block; width: 100%; height: 100% }
text { font-size: 11px; fill: var(--faint); text-anchor: middle; dominant-baseline: central }
text.left { text-anchor: end }
text.right { text-anchor: start; fill: var(--ink) }
path { vector-effect: non-scaling-stroke; stroke-linejoin: round }
.axes line { stroke: var(--rule) }
.line { fill: none; stroke: var(--tone); stroke-width: 1.6 }
.line.eval { stroke-dasharray: 5 3 }
.line.limit { stroke: var(--faint); stroke-width: 1; stroke-dasharray: 3 3 }
.band { fill: var(--tone); fill-opacity: .16; stroke: var(--tone); stroke-opacity: .6; stroke-width: .7 }
.shape { fill: var(--tone); stroke: var(--tone); stroke-width: 1.4 }
.bar { fill: var(--tone); fill-opacity: .75 }
.median { stroke: var(--ink); stroke-width: 1.5 }
.normal { fill: var(--in-range) }
.subnormal { fill: var(--subnormal) }
.keyed { stroke: var(--faint); stroke-width: .5 }
.legend { display: flex; flex-wrap: wrap; gap: 0 1rem; margin: 0; font-size: .78rem }
figure .legend { justify-content: center }
.legend svg { width: 16px; height: 10px; margin-right: .35rem }

table { border-collapse: collapse }
th { font-weight: inherit; text-align: left }
td { text-align: right }
.list { min-width: min(100%, 34rem); font-size: .9rem }
.list th, .list td { padding: .25rem 0 .25rem 1.5rem; border-bottom: 1px solid var(--rule); overflow-wrap: normal }
.list th:first-child { padding-left: 0 }
.list .name { overflow-wrap: anywhere }
.matrix td { padding-inline: .7rem }
.matrix tbody td { background: color-mix(in srgb, var(--tone) var(--share), transparent) }
.scroll { overflow-x: auto }

.layers, .layers thead, .layers tbody { display: block; font-size: .75rem }
.layers thead { position: sticky; top: 0; background: var(--paper); border-bottom: 1px solid var(--rule) }
.layers tr { display: grid; grid-template-columns: 2.1fr 1fr 6.5rem 1fr 6.5rem; column-gap: .5rem }
.layers tbody tr:hover { background: var(--panel) }
.layers tbody th { display: flex; gap: 1ch; font-size: .75rem }
.layers i { flex: none; min-width: 3ch; text-align: right }
.layers td { text-align: left }
.layers thead td:nth-child(even) { align-self: end; text-align: center }
.layers b { white-space: nowrap }
.layers svg { display: block; width: 100%; height: 1.1rem }
.layers svg > * { transform: translateY(50%) }
.layers line { stroke: var(--tone); stroke-width: 7; stroke-opacity: .75 }
.layers circle { fill: var(--ink) }
.layers tbody td:nth-child(even) {
  background: linear-gradient(90deg, transparent var(--smallest), var(--subnormal) 0 var(--normal),
    var(--in-range) 0 var(--largest), var(--faint) 0 calc(var(--largest) + 1px), transparent 0);
}

.settings { columns: 26rem; column-gap: 2rem }
.settings div { display: flex; justify-content: space-between; gap: 1rem; padding: .15rem 0; border-bottom: 1px solid var(--rule) }
.settings dd { text-align: right }
.settings dt { flex: none; max-width: 75% }
.labels { display: flex; flex-wrap: wrap; gap: .4rem; margin: 0; padding: 0; list-style: none }
.labels li { padding: .1rem .6rem; white-space: pre-wrap; border: 1px solid var(--rule) }

@media (max-width: 52rem) {
  .layers tr { grid-template-columns: 1fr 4.6rem 1fr 4.6rem; column-gap: .3rem }
  .layers th { grid-column: 1 / -1 }
  .layers thead th { display: none }
  .layers tbody th { margin-top: .4rem; font-size: .68rem }
  .list th, .list td { padding-left: .6rem }
}
)css";

}  // namespace mezzo::report
